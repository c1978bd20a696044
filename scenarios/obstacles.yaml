extends: apples
description: Apples among rocks that block the way
obstacles: {count: 25}
