/* pellucid._core: the public C API, one call for one call. All that knows of NumPy is written in Python.
 * It keeps to Python's stable ABI, so one wheel serves every version from 3.11 on. */
#ifndef CORE_H
#define CORE_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "frontend/page.h"
#include "pellucid/pellucid.h"

#include <string.h>

/* Runs a call of the library while other Python threads go on. */
#define WITHOUT_GIL(statement)                       \
    do {                                             \
        PyThreadState *thread = PyEval_SaveThread(); \
        statement;                                   \
        PyEval_RestoreThread(thread);                \
    } while (0)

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
    PyObject *forward, *adjoint, *denoise, *progress, *url_of;
    size_t scene_size, measurement_size; /* In values, for the operator. */
} core_callbacks;

int core_forward(void *callbacks, float *y, const float *x);
int core_adjoint(void *callbacks, float *x, const float *y);
int core_denoise(void *callbacks, float *x, const float *z, size_t channels, size_t height, size_t width,
                 double tau);
pel_progress_fn core_progress;
pel_status core_write_url(void *callbacks, FILE *html, const page_picture *picture, pel_error *err);

/* preview(handle): the image so far, or None. */
PyObject *core_preview(PyObject *module, PyObject *handle);

/* ---- jobs.c ---- */

PyObject *core_restore(PyObject *module, PyObject *args);
PyObject *core_degrade(PyObject *module, PyObject *args);
PyObject *core_calibrate(PyObject *module, PyObject *args);
PyObject *core_compare(PyObject *module, PyObject *args);
PyObject *core_measure_psf(PyObject *module, PyObject *args);
PyObject *core_check_axes(PyObject *module, PyObject *args);
PyObject *core_check_job(PyObject *module, PyObject *args);
PyObject *core_check_comparison(PyObject *module, PyObject *args);

/* ---- module.c ---- */

/* The names of the capsules that hold what stays loaded. */
#define CORE_PRIOR "pellucid.prior"
#define CORE_LPIPS "pellucid.lpips"
#define CORE_CALIBRATION "pellucid.calibration"

/* Sets *out to what the capsule holds, or to NULL for None. */
bool core_open_capsule(void *out, PyObject *capsule, const char *name);

typedef struct core_settings {
    pel_options options;
    pel_prior_options prior;
} core_settings;

/* An "O&" converter from a dictionary of names and texts. */
int core_read_settings(PyObject *dictionary, void *out);

/* Consumes `item`, which may be NULL, and on failure the list too. */
PyObject *core_append(PyObject *list, PyObject *item);

/* For the library's messages, which can quote file names and be cut in the middle of a character. */
PyObject *core_decode(const char *text);

/* Raises Error(the usual type of exception, message, subject), unless a callback has raised its own. Returns
 * NULL. */
PyObject *core_raise(const pel_error *err);

#endif
