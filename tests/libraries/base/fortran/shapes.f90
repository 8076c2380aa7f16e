module shapes
  use ieee_arithmetic, only: ieee_round_type
  implicit none
  type, abstract :: shape
  contains
    procedure(measure), deferred :: area
  end type
  abstract interface
    integer function measure(self)
      import :: shape
      class(shape), intent(in) :: self
    end function
  end interface
  type, extends(shape) :: strip
    integer, allocatable :: widths(:)
  contains
    procedure :: area => strip_area
  end type
  interface
    module integer function doubled(it)
      class(shape), intent(in) :: it
    end function
  end interface
contains
  integer function strip_area(self)
    class(strip), intent(in) :: self
    strip_area = sum(self%widths)
  end function

  integer function sort_of(it)
    class(*), intent(in) :: it
    select type (it)
    type is (strip)
      sort_of = 1
    class is (shape)
      sort_of = 2
    type is (ieee_round_type)
      sort_of = 3
    class default
      sort_of = 4
    end select
  end function
end module
