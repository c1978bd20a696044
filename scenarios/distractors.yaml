extends: apples
description: Apples among flowers that do nothing
distractors: {count: 30}
