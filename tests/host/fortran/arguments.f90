module arguments
  implicit none

  type particle
    character(4) :: tag = 'none'
    real(8) :: mass = 1
    integer :: hits(2) = 0
  end type

contains

  subroutine scalars(a, b, z, flag, total, seen)
    integer(2), value :: a
    real(8), intent(in) :: b
    complex, value :: z
    logical, intent(in) :: flag
    real(8), intent(inout) :: total
    logical, intent(out) :: seen
    total = total + a + b + aimag(z)
    seen = flag
  end subroutine

  subroutine axpy(n, a, x, y)
    integer, intent(in) :: n
    real, intent(in) :: a, x(n)
    real, intent(inout) :: y(*)
    y(:n) = y(:n) + a*x
  end subroutine

  subroutine number(a)
    integer, intent(out) :: a(:,:)
    integer :: i, j
    do concurrent (i = 1:size(a, 1), j = 1:size(a, 2))
      a(i,j) = 10*i + j
    end do
  end subroutine

  real(8) function total(a)
    real(8), contiguous, intent(in) :: a(:)
    total = sum(a)
  end function

  function flipped(a) result(b)
    integer, intent(in) :: a(:,:)
    integer :: b(size(a, 2), size(a, 1))
    b = transpose(a)
  end function

  function positives(a) result(b)
    real, intent(in) :: a(:)
    real, allocatable :: b(:)
    if (size(a) > 0) b = pack(a, a > 0)
  end function

  function cross(a, b) result(c)
    real, intent(in) :: a(3), b(3)
    real :: c(3)
    c = cshift(a, 1)*cshift(b, 2) - cshift(a, 2)*cshift(b, 1)
  end function

  function greeting(name, title) result(text)
    character(*), intent(in) :: name
    character(4), intent(in), optional :: title
    character(:), allocatable :: text
    text = 'hello, '
    if (present(title)) text = text // title
    text = text // name
  end function

  character(5) function padded(n)
    integer, value :: n
    write (padded, '(i0)') n
  end function

  subroutine fill(text)
    character(*), intent(out) :: text
    text = 'abc'
  end subroutine

  integer function given(a, b, c, d)
    integer, value, optional :: a
    integer, intent(in), optional :: b, c(:)
    integer, intent(out), optional :: d
    given = 0
    if (present(a)) given = given + a
    if (present(b)) given = given + b
    if (present(c)) given = given + sum(c)
    if (present(d)) d = given
  end function

  type(particle) function heavier(p, others)
    type(particle), value :: p
    type(particle), intent(inout) :: others(:)
    others%hits(2) = others%hits(2) + 1
    heavier = particle('big', p%mass + sum(others%mass), p%hits)
  end function

  logical function is_real(z)
    complex(8), intent(in) :: z
    is_real = aimag(z) == 0
  end function

end module

integer function outside(n, a)
  integer, intent(in) :: n, a(n)
  outside = maxval(a)
end function
