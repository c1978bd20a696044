kind: build-stimulus
episodes: 18
