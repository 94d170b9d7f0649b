name: scenes
