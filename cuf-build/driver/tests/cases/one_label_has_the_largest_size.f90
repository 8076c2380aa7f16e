! llvm: [80 x i8]
module large
  real(8), bind(c, name='table') :: all(10)
end module
module small
  real(8), bind(c, name='table') :: first
end module
