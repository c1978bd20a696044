extends: paper-ff
description: The recurrent network of Sokoloski et al. (2024), which senses only the image
brain:
  dense: [128, 128]
  core: {kind: gru, width: 128, projection: true}
