type grid
  real, allocatable :: cells(:)
end type
type(grid) :: g
print *, sum(g%cells)  ! fault: `g%cells` is used but is not allocated
end
