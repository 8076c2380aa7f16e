// Writes test vectors that the host's own floating-point unit has rounded, in all four modes.
// A record is 6 operands and then 64 results, each result widened to a double.
#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>

static uint64_t next(void) {
  static uint64_t state = 1;
  state ^= state << 13, state ^= state >> 7, state ^= state << 17;
  return state;
}

// Favours the ends of the range, values near 1, and the short fractions that make ties.
static uint64_t operand(int exponent_bits, int fraction_bits) {
  uint64_t top = (1u << exponent_bits) - 1, fraction = next() >> (64 - fraction_bits);
  uint64_t exponents[] = {next() % 3, top - next() % 3, next() & top, top / 2 - 30 + next() % 50, top / 2};
  uint64_t fractions[] = {fraction, fraction, fraction >> next() % fraction_bits, fraction & -1ull << next() % fraction_bits, 0};
  return ((next() & 1) << exponent_bits | exponents[next() % 5]) << fraction_bits | fractions[next() % 5];
}

int main(void) {
  const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  for (int record = 0; record < 8192; record++) {
    volatile union { uint64_t bits; double wide; float single; } in[6];
    for (int i = 0; i < 6; i++) in[i].bits = i < 3 ? operand(11, 52) : operand(8, 23);
    if (record % 8 == 0) {
      in[2].wide = -in[0].wide * in[1].wide;
      in[5].single = -in[3].single * in[4].single;
    }
    volatile double out[16][4];
    for (int mode = 0; mode < 4; mode++) {
      fesetround(modes[mode]);
      double a = in[0].wide, b = in[1].wide, c = in[2].wide;
      float x = in[3].single, y = in[4].single, z = in[5].single;
      double all[] = {a + c, a * b, fma(a, b, c), a / b, sqrt(a), (double)(int64_t)in[0].bits,
                      x - z, x * y, fmaf(x, y, z), x / y, sqrtf(x), (float)in[1].bits, (float)a,
                      1 / y, (float)(int32_t)in[3].bits, (_Float16)x};
      for (int i = 0; i < 16; i++) out[i][mode] = all[i];
    }
    fwrite((void *)in, sizeof in, 1, stdout);
    fwrite((void *)out, sizeof out, 1, stdout);
  }
}
