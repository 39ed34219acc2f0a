/** The error function. */
#pragma once

#include "vmath/piecewise.h"

// From tools/fit/erf.sollya. Each value is its polynomial's at the centre, to a small fraction of
// an ulp.
#if WK_T_BITS == 32
static const T ERF_LIMIT = 0x1.f8p1f;
static const T ERF_RATE = 0x1.ap1f;
static const T ERF_BEND = 0x1.4p-2f;
static const T ERF_CENTRES[] = {0,
                                0x1.f8f81ep-2f,
                                0x1.b24d3ap-1f,
                                0x1.3826cap0f,
                                0x1.aa212ep0f,
                                0x1.11caa4p1f,
                                0x1.5bc946p1f,
                                0x1.bf3cfap1f};
static const T ERF_VALUES[] = {0,
                               0x1.076566p-1f,
                               0x1.8a16d2p-1f,
                               0x1.d4aadep-1f,
                               0x1.f67e04p-1f,
                               0x1.feba1cp-1f,
                               0x1.fff00ap-1f,
                               0x1.ffffe6p-1f};
static const T ERF_POLY[][8] = {
    {0x1.06ebaap-3f, 0x1.c503e6p-1f, 0x1.1958aep-1f, 0x1.053ec8p-2f, 0x1.21629p-4f, 0x1.7cf43p-7f,
     0x1.70081ap-11f, 0x1.7d8922p-18f},
    {-0x1.778a3p-19f, -0x1.becb5cp-2f, -0x1.dd4d5p-2f, -0x1.3e8c18p-2f, -0x1.e1b322p-4f,
     -0x1.976dc6p-6f, -0x1.f3e834p-10f, -0x1.4c2ac8p-16f},
    {-0x1.810cbep-2f, -0x1.36411ep-3f, 0x1.4951f2p-4f, 0x1.57b668p-3f, 0x1.b62474p-4f,
     0x1.02cf76p-5f, 0x1.a54fe4p-9f, 0x1.5db2ap-15f},
    {-0x1.65b5fep-10f, 0x1.765888p-3f, 0x1.f0e1aap-4f, 0x1.68599ep-10f, -0x1.985e1p-5f,
     -0x1.a1d466p-6f, -0x1.ea778p-9f, -0x1.1b5224p-14f},
    {0x1.f09cep-4f, 0x1.3b64d8p-7f, -0x1.06eb7cp-4f, -0x1.9f083cp-5f, 0x1.20e404p-11f,
     0x1.8d606ap-7f, 0x1.a5a50ep-9f, 0x1.c1556p-14f},
    {-0x1.8c5784p-6f, -0x1.98263p-5f, -0x1.eaed46p-7f, 0x1.485ae8p-6f, 0x1.b0de9ap-7f,
     -0x1.d4bd88p-10f, -0x1.d6a96ap-10f, -0x1.99960ep-14f},
};
#else
static const T ERF_LIMIT = 0x1.7cp2;
static const T ERF_RATE = 0x1.1p1;
static const T ERF_BEND = 0x1.1p-3;
static const T ERF_CENTRES[] = {0,
                                0x1.7744ba1cac083p-1,
                                0x1.4657a8ed91687p0,
                                0x1.db7132147ae19p0,
                                0x1.43ef03b6459f3p1,
                                0x1.9fba2a851f1cap1,
                                0x1.080c6eeb626b7p2,
                                0x1.51f549881202p2};
static const T ERF_VALUES[] = {0,
                               0x1.666d11543a6c2p-1,
                               0x1.db6ef91470a5p-1,
                               0x1.fb952c9d340d2p-1,
                               0x1.ffd2ca78855c1p-1,
                               0x1.ffff6d8556a2p-1,
                               0x1.ffffffd1b6528p-1,
                               0x1.ffffffffffd22p-1};
static const T ERF_POLY[][8] = {
    {0x1.06eba8214db69p-3, 0x1.519c9e9d3b6e5p-1, 0x1.c706174e77ecep-3, 0x1.25b02e52a5a01p-5,
     0x1.e93a64859c914p-10, 0x1.f08a0dccdeca3p-16, 0x1.8895bfbdd1866p-25, 0x1.eceb31bc10c0dp-41},
    {-0x1.1dea978c9c7b1p-48, -0x1.eee70f640f114p-2, -0x1.2206c8810d641p-2, -0x1.10b7e115d9bf6p-4,
     -0x1.3586b8b8382c3p-8, -0x1.932c7192e30dfp-14, -0x1.94ed7efa9c65ep-23, -0x1.4559bef261d2ap-38},
    {-0x1.812746b035fbp-2, 0x1.0c007d42ada7ap-6, 0x1.55489195f2608p-3, 0x1.20b67bb74ee63p-4,
     0x1.e173180f627cp-8, 0x1.9fcbbdaade15p-13, 0x1.0e429ab4f051fp-21, 0x1.1924579b84947p-36},
    {-0x1.1d1b97fb543f6p-36, 0x1.3da87a4465e6cp-3, -0x1.82dc820ab26f7p-7, -0x1.62625530a1708p-5,
     -0x1.fa08d08ccf7c3p-8, -0x1.3003ca53f286dp-12, -0x1.05e293f03fabep-20, -0x1.65a9239af5eb4p-35},
    {0x1.ce2f21bb8ca37p-4, -0x1.9cb8ee9ee3f73p-5, -0x1.68395aec87bedp-5, 0x1.68257b91e2524p-7,
     0x1.6fd1efb87fd51p-8, 0x1.4c9738ad145e8p-12, 0x1.87a694f25131p-20, 0x1.650e5ca0e45ffp-34},
    {-0x1.a2b8c1e0f9c96p-28, -0x1.dc0073e9a9eebp-6, 0x1.65b7cac4b586cp-6, 0x1.361c729f37435p-8,
     -0x1.5eaf28ef80a5p-9, -0x1.16ffecfca92b7p-12, -0x1.d4c885c3e1998p-20, -0x1.221fb15b80193p-33},
    {-0x1.b82ca0112be76p-6, 0x1.28372c9d3509ap-6, 0x1.49f947076dbd4p-9, -0x1.500d414950b76p-8,
     0x1.39a97c28f87bp-11, 0x1.676d07a1a7efp-13, 0x1.cb593e80bf9ffp-20, 0x1.88e94fd47c89bp-33},
    {-0x1.dc76ed11c888p-22, 0x1.7dc8673947138p-9, -0x1.6732131c2b836p-8, 0x1.664ddfc2a01c4p-10,
     0x1.988d03547bb0cp-13, -0x1.588ac7e9d1313p-14, -0x1.75547d8ce219dp-20, -0x1.cabc0e797c71cp-33},
    {0x1.56816b56247bep-8, -0x1.057b28bd6d09cp-8, 0x1.16b0cd33f2ca4p-10, 0x1.c5ffac70e4b6cp-12,
     -0x1.d9baf9e9c5ac4p-13, 0x1.b399a4c52cadep-16, 0x1.f9dfd03fbaa29p-21, 0x1.db3e41c6b8e5cp-33},
    {-0x1.10fb20eb5cccep-17, 0x1.194ce33bfadecp-14, 0x1.70bd4687d7e44p-11, -0x1.a76868ac983d6p-12,
     0x1.4e4e99f9f7edep-14, -0x1.2f5daad29725cp-19, -0x1.1cc67d2426319p-21, -0x1.9b02d1696b304p-33},
    {-0x1.b51586d98b9c4p-11, 0x1.5186198f6a205p-11, -0x1.6127f0d872a73p-12, 0x1.124a34b7a0e34p-14,
     0x1.65bc945f2fdep-22, -0x1.8830a2e317068p-19, 0x1.0650583d8132cp-22, 0x1.137681ea547fbp-33},
    {-0x1.45ce7aef2ca3cp-15, -0x1.7555672aea86fp-14, -0x1.2430c81c92c2ap-15, 0x1.561f3221237b7p-15,
     -0x1.9ac64aaf63f7bp-17, 0x1.0136276a04bc4p-19, -0x1.75df7cd2de38bp-24, -0x1.93329ef6c0e4ep-34},
    {0x1.627397e21e4ccp-13, -0x1.4af45ca39106fp-14, 0x1.ba6a092163acep-15, -0x1.510d6b6bcf8e6p-16,
     0x1.2be1d2e2d9de9p-18, -0x1.119ad2f2501b6p-21, 0x1.474b84a71f318p-26, 0x1.7cdcb0674a292p-34},
    {-0x1.3e129a2acb9f1p-15, 0x1.5a5d2de9cc6cbp-16, -0x1.77eee1f442fb3p-18, 0x1.eaf3bcc5eb8edp-22,
     0x1.0ca629b6ac9b5p-24, -0x1.a4cd5ef214be8p-31, -0x1.0374afef9677ep-31, -0x1.71c8e203e801ep-35},
};
#endif

/** erf x = erf c + t P(t), where t = |x| - c, on eight pieces that widen as erf flattens. The first
 *  has c = 0 and starts from x itself, so that P is small and its rounding hardly counts.
 *  float32: at most 0.79 ulp, at 0x1.b6bdfep-12.
 *  float64: 0.70 ulp is the worst found, at 0x1.c26b861329p-15.
 *  Coefficients: tools/fit/erf.sollya. */
WK_INLINE vec verf(vec x) {
    vec size = vmin(splat(ERF_LIMIT), vabs(x)); // keeps NaN
    // From 8 to 16, so that the top three bits of the fraction number the piece.
    vec place = vfma(size, vfma(size, splat(-ERF_BEND), splat(ERF_RATE)), splat(8));
    bits piece = (bits)place >> (FRACTION_BITS - 3);

    vec t = size - vlookup(ERF_CENTRES, 8, piece);
    vec start = vselect(vlt(place, splat(9)), size, vlookup(ERF_VALUES, 8, piece));
    return vxor(vfma(t, piecewise(t, WK_COUNT_OF(ERF_POLY), 8, ERF_POLY, piece), start),
                vsign_bit(x));
}
