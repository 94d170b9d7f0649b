name: kos
