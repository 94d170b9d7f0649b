name: principe
