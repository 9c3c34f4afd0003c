/* The sine and cosine of an angle in turns. Faster than the C library: a short series for a
 * quarter of the angle, doubled twice. Each step is a loop over a block, which fills vectors. */
#include <math.h>
#include "vector.h"

enum { CIRCLE_BLOCK = 32 };

/* `sines` comes with a block of values, of which `period` is one turn. */
ALWAYS_INLINE void on_circle_portable(double *restrict sines, double *restrict cosines,
                                      double period) {
    double angles[CIRCLE_BLOCK], squares[CIRCLE_BLOCK];
    for (int i = 0; i < CIRCLE_BLOCK; i++) {
        double turns = sines[i] / period;
        angles[i] = (turns - rint(turns)) * (M_PI / 2);
        squares[i] = angles[i] * angles[i];
        sines[i] = cosines[i] = 1;
    }
    for (int power = 16; power > 0; power -= 2)
        for (int i = 0; i < CIRCLE_BLOCK; i++) {
            sines[i] = 1 - sines[i] * (squares[i] * (1.0 / (power * (power + 1))));
            cosines[i] = 1 - cosines[i] * (squares[i] * (1.0 / (power * (power - 1))));
        }
    for (int i = 0; i < CIRCLE_BLOCK; i++) {
        double sine = sines[i] * angles[i], cosine = cosines[i];
        double next_sine = 2 * sine * cosine, next_cosine = (cosine - sine) * (cosine + sine);
        sines[i] = 2 * next_sine * next_cosine;
        cosines[i] = (next_cosine - next_sine) * (next_cosine + next_sine);
    }
}

#ifdef AVX2
AVX2 static void on_circle_avx2(double *restrict sines, double *restrict cosines, double period) {
    on_circle_portable(sines, cosines, period);
}
#endif

#define block_on_circle(...) DISPATCH(on_circle, __VA_ARGS__)
