program masks
  implicit none
  integer :: a(5), m(3, 3), i, j
  a = [1, 2, 3, 4, 5]
  forall (i=2:5) a(i) = a(i - 1)
  if (any(a /= [1, 1, 2, 3, 4])) error stop
  forall (i=1:5, a(i) < 3)
    a(i) = a(i) + 10
    a(i) = 2*a(i)
  end forall
  if (any(a /= [22, 22, 24, 3, 4])) error stop
  m = reshape([(i, i=1, 9)], [3, 3])
  forall (i=1:3)
    forall (j=1:3) m(i, j) = m(j, i)
  end forall
  if (any(m(:, 1) /= [1, 4, 7])) error stop
  where (a > 22)
    a = 0
  elsewhere (a > 3)
    a = a(5:1:-1)
  end where
  if (any(a /= [4, 3, 0, 3, 22])) error stop
  m = matmul(m, transpose(m))
  if (m(1, 1) /= 14) error stop
end program
