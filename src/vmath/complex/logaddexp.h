/** log(e^a + e^b), as larger + log1p(e^(smaller - larger)) by the real parts. As in PyTorch, the
 *  imaginary part stays within pi/2 of the larger operand's, and is not wrapped.
 *
 *  The worst error found is 2.5 ulp of the modulus, times the condition number where that
 *  exceeds 1. */
#pragma once

#include "vmath/complex/exp.h"
#include "vmath/complex/log.h"

WK_INLINE cvec zlogaddexp(cvec a, cvec b) {
    mask ascending = vlt(a.re, b.re);
    cvec larger = zselect(ascending, b, a), smaller = zselect(ascending, a, b);
    cvec gap = zsub(smaller, larger), ratio = zexp(gap);
    // A large difference of angles rounds coarsely or overflows, so each is taken by itself.
    mask apart = is_beyond(gap.im, 256);
    if (WK_UNLIKELY(vany(apart))) {
        cvec turn = exp_anywhere((cvec){splat(0), -larger.im});
        ratio = zselect(apart, zmul(exp_anywhere((cvec){gap.re, smaller.im}), turn), ratio);
        ratio = zselect(apart & veq(gap.re, splat(-INFINITY)), zsplat(0, 0), ratio);
    }
    cvec result = zadd(larger, zlog1p(ratio));
    if (WK_LIKELY(!vany((mask)~zis_finite(gap)))) return result;

    // Equal infinities have no difference.
    mask tied = visinf(a.re) & veq(a.re, b.re);
    cvec sum = zadd(exp_anywhere(a), exp_anywhere(b));
    result = zselect(tied, zselect(vlt(a.re, splat(0)), smaller, zlog(sum)), result);
    mask undefined = visnan(a.re) | visnan(a.im) | visnan(b.re) | visnan(b.im);
    return zselect(undefined, zsplat(NAN, NAN), result);
}
