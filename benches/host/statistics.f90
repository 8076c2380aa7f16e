! Principal components, k-means and a small neural network: matmul, transpose, spread and reductions along a dimension.
module learning
  implicit none
  integer, parameter :: dp = kind(1.0d0)
contains
  function standardized(x) result(z)
    real(dp), intent(in) :: x(:,:)
    real(dp) :: z(size(x, 1), size(x, 2))
    integer :: n
    n = size(x, 2)
    z = x - spread(sum(x, dim=2)/n, 2, n)
    z = z/spread(sqrt(sum(z**2, dim=2)/n), 2, n)
  end function

  subroutine orthonormalize(q)
    real(dp), intent(inout) :: q(:,:)
    integer :: j
    do j = 1, size(q, 2)
      q(:, j) = q(:, j) - matmul(q(:, :j-1), matmul(q(:, j), q(:, :j-1)))
      q(:, j) = q(:, j)/norm2(q(:, j))
    end do
  end subroutine

  subroutine cluster(x, centres, label)
    real(dp), intent(in) :: x(:,:)
    real(dp), intent(inout) :: centres(:,:)
    integer, intent(out) :: label(:)
    real(dp) :: distance(size(centres, 2))
    integer :: i, k
    do i = 1, size(x, 2)
      do k = 1, size(centres, 2)
        distance(k) = sum((x(:, i) - centres(:, k))**2)
      end do
      label(i) = minloc(distance, 1)
    end do
    do k = 1, size(centres, 2)
      if (any(label == k)) centres(:, k) = sum(x(:, pack([(i, i = 1, size(label))], label == k)), dim=2)/count(label == k)
    end do
  end subroutine

  subroutine train(x, wanted, w1, w2, loss)
    real(dp), intent(in) :: x(:,:), wanted(:,:)
    real(dp), intent(inout) :: w1(:,:), w2(:,:)
    real(dp), intent(out) :: loss
    real(dp), allocatable :: hidden(:,:), miss(:,:), back(:,:)
    hidden = max(matmul(w1, x), 0.0_dp)
    miss = (matmul(w2, hidden) - wanted)/size(x, 2)
    back = matmul(transpose(w2), miss)
    where (hidden <= 0) back = 0
    w2 = w2 - 0.02_dp*matmul(miss, transpose(hidden))
    w1 = w1 - 0.02_dp*matmul(back, transpose(x))
    loss = sum(miss**2)
  end subroutine
end module

program statistics
  use learning
  implicit none
  integer, parameter :: features = 96, samples = 3000, kept = 16, groups = 12, batch = 200
  real(dp), allocatable :: x(:,:), covariance(:,:), axes(:,:), scores(:,:), centres(:,:), wanted(:,:), w1(:,:), w2(:,:)
  real(dp) :: loss
  integer :: label(samples), seed, i, pass
  seed = 1
  axes = noise(features, kept)
  scores = noise(kept, samples)
  x = standardized(matmul(axes, scores) + noise(features, samples))
  covariance = matmul(x, transpose(x))/samples
  axes = noise(features, kept)
  do pass = 1, 200
    axes = matmul(covariance, axes)
    call orthonormalize(axes)
  end do
  scores = matmul(transpose(axes), x)
  centres = scores(:, :groups)
  do pass = 1, 100
    call cluster(scores, centres, label)
  end do
  wanted = merge(1.0_dp, 0.0_dp, spread(label, 1, groups) == spread([(i, i = 1, groups)], 2, samples))
  w1 = noise(48, features)/5
  w2 = noise(groups, 48)/5
  do pass = 1, 12
    do i = 1, samples, batch
      call train(x(:, i:i + batch - 1), wanted(:, i:i + batch - 1), w1, w2, loss)
    end do
  end do
  print *, sum(scores**2), sum(label), loss
contains
  function noise(n, m)
    integer, intent(in) :: n, m
    real(dp) :: noise(n, m)
    integer :: i, j
    do j = 1, m
      do i = 1, n
        seed = int(mod(48271_8*seed, 2147483647_8))
        noise(i, j) = seed/2147483647.0_dp - 0.5_dp
      end do
    end do
  end function
end program
