c a comment
      v = 1
