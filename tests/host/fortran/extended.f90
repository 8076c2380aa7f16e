module extended
  use handles, only: named
  implicit none
  private
  type, public, extends(named) :: pair
  contains
    procedure :: count => two
  end type
contains
  integer function two(self)
    class(pair), intent(in) :: self
    two = 2
  end function
end module
