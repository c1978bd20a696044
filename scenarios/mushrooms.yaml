extends: features
description: Looks and edibility come from latent clusters, drawn anew each life
rule: {kind: clusters, reliability: 1, concentration: 2}
nourishment: {values: [30]}
poison: {values: [-30]}
