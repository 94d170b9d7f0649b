name: reuters
