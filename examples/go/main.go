// wick from Go, through cgo. After `make install`:
//
//	go run examples/go/main.go
package main

/*
#cgo pkg-config: wick
#define WK_EXPLICIT_KEYWORDS
#include <wick/wick.h>
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"
)

// variances gives the variance of the sines of a matrix, along one dimension.
// A context may move between threads, so the goroutine need not be locked to one.
func variances(c *C.wk_ctx, values []float32, rows, dim int) ([]float32, error) {
	defer C.wk_unwind(c, C.wk_mark(c), nil, 0)

	sizes := []C.int64_t{C.int64_t(rows), C.int64_t(len(values) / rows)}
	x := C.wk_from_data(c, unsafe.Pointer(&values[0]), C.WK_FLOAT32, &sizes[0], 2)
	// A list of keywords ends with one of all zeros.
	keywords := []C.wk_arg{C.wk_arg_int(C.WK_KEY_DIM, C.int64_t(dim)), {}}
	y := C.wk_var(c, C.wk_sin(c, x, nil), &keywords[0])

	result := make([]float32, C.wk_numel(y))
	if len(result) > 0 {
		C.wk_read(c, y, C.WK_FLOAT32, unsafe.Pointer(&result[0]), C.size_t(4*len(result)))
	}
	// The first error sticks, so this one check serves all the calls before it.
	if C.wk_status(c) != C.WK_OK {
		defer C.wk_clear(c)
		return nil, errors.New(C.GoString(C.wk_message(c)))
	}
	return result, nil
}

func main() {
	c := C.wk_ctx_new(nil)
	defer C.wk_ctx_free(c)
	for _, dim := range []int{1, 7} {
		fmt.Println(variances(c, []float32{1, 2, 3, 4, 5, 6}, 2, dim))
	}
}
