name: cacm
