name: extend
