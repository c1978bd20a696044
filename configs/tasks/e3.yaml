# Acting on a sample takes a gamble that is bad on average.
kind: gamble
