name: transform
