name: med
