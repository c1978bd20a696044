extends: apples
description: Apples among wolves that chase and bite
predators: {count: 5}
