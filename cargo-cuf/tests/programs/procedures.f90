module callers
  implicit none
contains
  real function apply(f, x)
    interface
      real function f(x)
        real, intent(in) :: x
      end function
    end interface
    real, intent(in) :: x
    apply = f(x)
  end function
  real function shifted(by, weights)
    real, intent(in) :: by
    real, intent(in), optional :: weights(0:)
    shifted = apply(add, 1.0) + add(2.0)
  contains
    real function add(x)
      real, intent(in) :: x
      add = x + by
      if (present(weights)) add = add*weights(0)
    end function
  end function
  recursive integer function depth(n) result(r)
    integer, value :: n
    r = 0
    if (n > 0) call descend()
  contains
    recursive subroutine descend()
      r = depth(n - 1)
      r = r + n
    end subroutine
  end function
  function ramp(n)
    integer, intent(in) :: n
    complex :: ramp(n)
    integer :: i
    ramp = [(cmplx(i, -i), i=1, n)]
  end function
  integer function describe(a)
    integer, intent(in) :: a(..)
    describe = 100*rank(a) + size(a)
    select rank (a)
    rank (2)
      describe = describe + 1000*a(2, 1)
    end select
  end function
  integer function fallback(n)
    integer, value, optional :: n
    fallback = -1
    if (present(n)) fallback = n
  end function
  impure elemental subroutine bump(x, by)
    integer, intent(inout) :: x
    integer, intent(in), optional :: by
    x = x + 1
    if (present(by)) x = x + by
  end subroutine
  subroutine forward(a)
    integer, target :: a(..)
    call negate_second(a)
    if (any(starts(a) /= [1, 1])) error stop
  end subroutine
  subroutine negate_second(a)
    use iso_c_binding
    integer, contiguous, target :: a(..)
    integer, pointer :: flat(:)
    call c_f_pointer(c_loc(a), flat, [size(a)])
    flat(2) = -flat(2)
  end subroutine
  function starts(p)
    integer, pointer, intent(in) :: p(..)
    integer :: starts(rank(p))
    starts = lbound(p)
  end function
  integer function spoil(a, text, thing)
    integer, value :: a(0:)
    character(*), value :: text
    class(*), value, optional :: thing
    a(0) = 100
    text(1:1) = 'x'
    spoil = sum(a) + index(text, 'xb')
    if (.not. present(thing)) return
    select type (thing)
    type is (integer)
      thing = thing + 1
      spoil = spoil + thing
    end select
  end function
  real function through_generic(f)
    interface either
      real function f(x)
        real, intent(in) :: x
      end function
    end interface
    through_generic = either(16.0)
  end function
  logical function is_given(anything)
    type(*), optional :: anything(*)
    is_given = present(anything)
  end function
end module

program procedures
  use callers
  implicit none
  intrinsic :: sqrt
  integer :: m(2, 3), dim
  character(2) :: word = 'ab'
  m = reshape([1, 2, 3, 4, 5, 6], [2, 3])
  if (shifted(10.0) /= 23 .or. shifted(0.0, [2.0]) /= 6 .or. apply(sqrt, 9.0) /= 3) error stop
  if (depth(4) /= 10 .or. sum(ramp(3)) /= (6, -6)) error stop
  if (any([describe(1), describe(m(1, :)), describe(m)] /= [1, 103, 2206])) error stop
  if (fallback() /= -1 .or. fallback(3) /= 3) error stop
  call bump(m(1, :))
  call bump(m(2, :), [10, 20, 30])
  do dim = 1, 2
    if (size(sum(m, dim)) /= size(m, 3 - dim)) error stop
  end do
  if (any(sum(m, 2) /= [12, 75])) error stop
  m = reshape([1, 2, 3, 4, 5, 6], [2, 3])
  call forward(m(2:2, :))
  if (m(2, 2) /= -4 .or. m(1, 2) /= 3) error stop
  if (spoil(m(1, :), word) /= 109 .or. spoil(m(1, :), word, m(2, 1)) /= 112) error stop
  if (any(m(:, 1) /= [1, 2]) .or. word /= 'ab') error stop
  if (through_generic(sqrt) /= 4 .or. is_given() .or. .not. is_given(m)) error stop
  block
    volatile :: dim
    dim = 7
  end block
  if (dim /= 7) error stop
  call sort_in_c()
  call hidden_dummies(1, 2, 3, 4, sqrt)
end program

! Parentheses after a construct's own name do not make a procedure of the dummy that it hides.
subroutine hidden_dummies(i, j, k, bump, f)
  integer :: bump, pair(2)
  class(*), allocatable :: held(:)
  pair = [10, 20]
  held = pair
  block
    use callers, only: bump
    integer :: i(2)
    i = pair
    call bump(i)
    if (i(2) /= 21) error stop 'block'
  end block
  associate (j => pair, f => f(9.0))
    if (j(2) + f /= 23) error stop 'associate'
  end associate
  select type (k => held)
  type is (integer)
    if (k(1) /= 10) error stop 'select type'
  end select
  if (i + j + k + bump /= 10) error stop 'dummies'
end subroutine

! The renaming hides the module's own `bump`, and `ignore_tkr` makes addresses of an array and a procedure.
subroutine sort_in_c()
  use callers, bump => fallback
  use iso_c_binding
  interface
    subroutine qsort(base, count, bytes, order) bind(c)
      import
      !dir$ ignore_tkr base, count, bytes, order
      type(c_ptr), value :: base
      integer(c_size_t), value :: count, bytes
      type(c_funptr), value :: order
    end subroutine
    integer(c_int) function strcmp(a, b) bind(c)
      import
      type(c_ptr), value :: a, b
    end function
  end interface
  character(2) :: words(3)
  words = ['c', 'a', 'b']//c_null_char
  call qsort(words, bump(3), 2, strcmp)
  if (any(words(:)(1:1) /= ['a', 'b', 'c'])) error stop 'qsort'
end subroutine
