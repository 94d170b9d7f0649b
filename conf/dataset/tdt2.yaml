name: tdt2
