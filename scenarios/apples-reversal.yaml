extends: apples-hidden
description: Red and blue apples swap their worth every 10 to 20 seconds
rule: {block_tics: [350, 700]}
