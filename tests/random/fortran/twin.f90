!> Lets gfortran run a kernel as it is written, with an OpenMP thread for each thread of a block.
module cudafor
  use omp_lib
  implicit none
  type dim3
    integer :: x, y, z
  end type
  type(dim3) :: threadIdx, blockIdx, blockDim
  !$omp threadprivate(threadIdx)
  integer, private :: votes
  abstract interface
    subroutine any_kernel(n, u, xs, ys, g, ints, reals)
      integer, value :: n, u
      integer, intent(in) :: xs(512)
      real, intent(in) :: ys(512)
      integer :: g(:, :)
      integer(8) :: ints(n, 1)
      real(8) :: reals(n, 6)
    end subroutine
  end interface
contains
  subroutine syncthreads()
    !$omp barrier
  end subroutine

  integer function syncthreads_count(vote)
    logical, value :: vote
    !$omp barrier
    !$omp single
    votes = 0
    !$omp end single
    if (vote) then
      !$omp atomic
      votes = votes + 1
    end if
    !$omp barrier
    syncthreads_count = votes
  end function

  !> Reads a launch and its arguments from one unit, and writes what the kernel leaves to another.
  subroutine launch(kernel, input, output)
    procedure(any_kernel) :: kernel
    integer, intent(in) :: input, output
    integer :: blocks, n, u, xs(512), b, thread
    real :: ys(512)
    integer, allocatable :: g(:, :)
    integer(8), allocatable :: ints(:, :)
    real(8), allocatable :: reals(:, :)
    read (input) blocks, blockDim%x, blockDim%y, u, xs, ys
    n = blocks*blockDim%x*blockDim%y
    allocate (g(n, 8), ints(n, 1), reals(n, 6))
    read (input) g
    ints = 0
    reals = 0
    do b = 1, blocks
      blockIdx = dim3(b, 1, 1)
      !$omp parallel num_threads(blockDim%x*blockDim%y) private(thread)
      if (omp_get_num_threads() /= blockDim%x*blockDim%y) error stop "OpenMP gave too few threads"
      thread = omp_get_thread_num()
      threadIdx = dim3(mod(thread, blockDim%x) + 1, thread/blockDim%x + 1, 1)
      call kernel(n, u, xs, ys, g, ints, reals)
      !$omp end parallel
    end do
    write (output) int(g, 8), ints, reals
  end subroutine
end module
