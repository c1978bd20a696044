extends: apples
description: A hidden rule over colour, shape and pattern sets the chance of nourishment
stimuli:
  source: features
rule: {kind: features, reliability: 0.8}
nourishment:
  looks: &looks [
    red-square-plaid, red-square-dots, red-square-waves,
    red-circle-plaid, red-circle-dots, red-circle-waves,
    red-triangle-plaid, red-triangle-dots, red-triangle-waves,
    blue-square-plaid, blue-square-dots, blue-square-waves,
    blue-circle-plaid, blue-circle-dots, blue-circle-waves,
    blue-triangle-plaid, blue-triangle-dots, blue-triangle-waves,
    green-square-plaid, green-square-dots, green-square-waves,
    green-circle-plaid, green-circle-dots, green-circle-waves,
    green-triangle-plaid, green-triangle-dots, green-triangle-waves,
  ]
  values: [40]
  initial: 27
  refill_tics: null
poison:
  looks: *looks
  values: [-15]
  initial: 27
  refill_tics: null
