! `omp_lib` describes one thread, and directives are comments.
program openmp
  use omp_lib
  implicit none
  integer(omp_lock_kind) :: lock
  integer(omp_nest_lock_kind) :: nest
  integer(omp_sched_kind) :: kind
  integer :: threads, chunk
  real(8) :: start

  start = omp_get_wtime()
  call omp_set_num_threads(4_8)
  threads = 0
  !$ threads = 10
  !$omp parallel
  threads = threads + omp_get_num_threads()
  if (omp_in_parallel() .or. omp_get_thread_num() /= 0) error stop 1
  !$omp end parallel
  if (threads /= 1 .or. omp_get_max_threads() /= 1 .or. omp_get_team_size(1) /= -1) error stop 2
  call omp_set_schedule(omp_sched_guided, 5)
  call omp_get_schedule(kind, chunk)
  if (kind /= omp_sched_guided .or. chunk /= 5) error stop 3
  call omp_init_lock(lock)
  call omp_set_lock(lock)
  if (omp_test_lock(lock)) error stop 4
  call omp_unset_lock(lock)
  if (.not. omp_test_lock(lock)) error stop 5
  call omp_init_nest_lock(nest)
  call omp_set_nest_lock(nest)
  if (omp_test_nest_lock(nest) /= 2) error stop 6
  if (omp_get_wtime() <= start) error stop 7
end program
