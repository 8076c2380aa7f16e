module cells
  implicit none
  type cell
    integer, allocatable :: v(:)
    integer, pointer :: p => null()
  end type
  type tenfold
    integer, allocatable :: n
  end type
  interface assignment(=)
    module procedure grow
  end interface
contains
  elemental subroutine grow(to, from)
    type(tenfold), intent(inout) :: to
    type(tenfold), intent(in) :: from
    to%n = 10*from%n
  end subroutine
end module

program masks
  use cells
  implicit none
  type(cell) :: c(3)
  type(tenfold), target :: t(3)
  type(tenfold), pointer :: reversed(:)
  integer, target :: marks(3)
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

  do i = 1, 3
    marks(i) = i
    c(i) = cell([(i, j=1, i)], marks(i))
    t(i)%n = i
  end do
  forall (i=1:3) c(i) = c(4 - i)
  if (any([c(1)%v, c(3)%v] /= [3, 3, 3, 1])) error stop
  forall (i=2:3) c(i)%p => c(i - 1)%p
  if (any([(c(i)%p, i=1, 3)] /= [3, 3, 2])) error stop
  forall (i=2:3) t(i) = t(i - 1)
  if (any([(t(i)%n, i=1, 3)] /= [1, 10, 20])) error stop
  reversed => t(3:1:-1)
  t = reversed
  if (any([(t(i)%n, i=1, 3)] /= [200, 100, 10])) error stop

  m = reshape([(i, i=1, 9)], [3, 3])
  forall (i=1:3)
    where (m(i:, i) > 4)
      m(i, i:) = 0
    elsewhere (m(i:, i) > 1)
      m(i:, i) = m(3, 3) - 1
      m(i:, i) = 2*m(i:, i)
    end where
  end forall
  if (any([m] /= [1, -2, -2, 4, 0, 6, 7, 0, 0])) error stop
  forall (i=1:3)
    forall (j=1:i, m(i, j) < 1)
      m(i, j) = 5
      m(j, i) = m(i, j) + 1
    end forall
  end forall
  if (any([m] /= [1, 5, 5, 6, 6, 6, 6, 0, 6])) error stop

  i = 0
  where (a > 100) a = 1/i
  associate (picked => a([5, 1]))
    if (picked(1) /= 22 .or. picked(2) /= 4) error stop
  end associate
  i = 2
  m = reshape([(j, j=1, 9)], [3, 3], order=[i, 3 - i])
  if (any(m(1, :) /= [1, 2, 3])) error stop
end program
