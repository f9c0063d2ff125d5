/* pellucid._core: the public C API, one call for one call. All that knows of NumPy is written in Python.
 * It keeps to Python's stable ABI, so one wheel serves every version from 3.11 on. */
#ifndef CORE_H
#define CORE_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "pellucid/pellucid.h"

#include <string.h>

/* ---- images.c ---- */

/* Makes the type of the objects that own the library's pixels. Returns -1 on failure. */
int core_images_init(void);

/* An "O&" converter from (float32 array of height x width x channels, depth, alpha), or from None, to a
 * pel_image that borrows the array. */
int core_borrow_image(PyObject *object, void *image);

/* Moves the image into (buffer, height, width, channels), or returns None if it has no data. */
PyObject *core_take_image(pel_image *image);

/* ---- callbacks.c ---- */

/* The Python functions of one job. The library calls back on the thread that called it, so an exception
 * simply stays set there until the job returns. */
typedef struct core_callbacks {
    PyObject *forward, *adjoint, *denoise, *progress;
    size_t scene_size, measurement_size; /* In values, for the operator. */
} core_callbacks;

int core_forward(void *callbacks, float *y, const float *x);
int core_adjoint(void *callbacks, float *x, const float *y);
int core_denoise(void *callbacks, float *x, const float *z, size_t channels, size_t height, size_t width,
                 double tau);
pel_progress_fn core_progress;

/* preview(handle): the image so far, or None. */
PyObject *core_preview(PyObject *module, PyObject *handle);

/* ---- module.c ---- */

/* Raises Error(the usual type of exception, message), unless a callback has raised its own. Returns NULL. */
PyObject *core_raise(const pel_error *err);

#endif
