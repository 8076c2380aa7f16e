! The intrinsics of host code, on values that are not known when it is compiled.
! The output is gfortran 12's, but for its faults in `ishftc` and `minloc` with optional dummies, where it is flang's.
program intrinsics
  use iso_c_binding
  implicit none
  type :: base
  end type
  type, extends(base) :: child
    integer :: n(3)
  end type
  integer, target :: a(-1:0, 3), d, calls = 0
  a = reshape([3, 1, 4, 1, 5, 9], [2, 3])
  do d = 1, 2
    print *, sum(a, d), maxloc(a, d), size(a, d), lbound(a, d), ubound(a, d), count(a > 2, d)
    print *, cshift(a, 1, d), eoshift(a, -1, 7, d), spread(a(0, :), d, 2)
  end do
  call maybe()
  call maybe(a > 3, .true., 2, 100)
  call any_rank(a)
  call any_rank(d)
  call assumed_size(a, 1)
  call text('  banana ', ['b  ', 'ab ', ' c '])
  call objects()
  call numbers(30.0, 9)
contains
  integer function next()
    calls = calls + 1
    next = 5*calls
  end function

  subroutine maybe(mask, back, dim, third)
    logical, optional :: mask(:, :), back
    integer, optional :: dim, third
    print *, sum(a, mask=mask), minloc(a, mask=mask, back=back), size(a, dim), max(1, d, third)
    print *, index('abab', 'ab', back), ishftc(6, 1, dim), cshift(a, 1, dim)
  end subroutine

  subroutine any_rank(x)
    integer :: x(..), k
    print *, rank(x), size(x), shape(x), lbound(x), (size(x, k), ubound(x, k), k = 1, rank(x)), sizeof(x)
  end subroutine

  subroutine assumed_size(x, k)
    integer :: x(2, 0:*), k
    print *, size(x, k), ubound(x, k), lbound(x, k + 1)
  end subroutine

  subroutine text(s, list)
    character(*) :: s, list(:)
    print '(*(a,"|"))', trim(s), adjustl(s), adjustr(s), repeat(s(3:4), d), achar(62 + d), adjustl(list)
    print '(*(a,"|"))', max(s, 'a', list(2)), min(list, 'az'), maxval(list), minval(list), merge(list, list(1), list > 'a')
    print '(*(a,"|"))', transfer(s, list(1)), transfer(s, list), eoshift(list, 1), pack(list, list /= 'ab'), spread(s, 1, 2)
    print *, len(s), len_trim(list), ichar(s(3:3)), storage_size(s), index(list, 'b'), scan(s, 'n', .true.), verify(s, ' b')
    print *, llt(list, s), lge(s, s//' '), maxloc(list), findloc(list, 'ab'), selected_char_kind(s), len(max(s, list(1)))
  end subroutine

  subroutine objects()
    class(base), allocatable :: from, to
    type(base) :: plain
    integer, pointer :: p(:), one
    type(c_ptr) :: address
    allocate (child :: from)
    call move_alloc(from, to)
    print *, allocated(from), storage_size(to), same_type_as(to, plain), extends_type_of(to, plain), extends_type_of(plain, to)
    address = c_loc(a(-1, 2))
    call c_f_pointer(address, p, [3])
    call c_f_pointer(c_loc(d), one)
    print *, p, associated(one, d), c_associated(address, c_loc(p)), c_associated(address, c_loc(a)), loc(p) - loc(a)
    call c_f_pointer(c_null_ptr, one)
    print *, associated(one), c_associated(c_null_ptr, c_null_ptr)
  end subroutine

  subroutine numbers(x, n)
    real :: x
    integer :: n
    print '(*(f9.4))', sind(x), cosd(2*x), tand(1.5*x), asind(x/60), atan2d(x, -x), cotan(x), bessel_jn(1, d, x)
    print *, selected_int_kind(n), selected_real_kind(n), selected_real_kind(5*n, 1000*n), selected_int_kind(next()), calls
    print *, is_iostat_end(d - 4), rshift(-n, 1), complex(n, x), scale(x, int(n, 8))
  end subroutine
end program
