/* The library's callbacks, answered by Python functions. */
#include "core.h"

static const char PROGRESS[] = "pellucid.progress";

/* Python gets a copy, since a function or a traceback may keep what it is given for longer than the library
 * keeps its scratch memory. */
static PyObject *copy_in(const float *values, size_t count)
{
    return PyByteArray_FromStringAndSize((const char *)values, (Py_ssize_t)(count * sizeof *values));
}

/* Consumes `answer`, which is NULL if the function raised. Returns 0 on success. */
static int copy_out(float *values, size_t count, PyObject *answer)
{
    Py_buffer view;
    int failed = !answer || PyObject_GetBuffer(answer, &view, PyBUF_STRIDES);
    if (!failed) {
        failed = PyBuffer_ToContiguous(values, &view, (Py_ssize_t)(count * sizeof *values), 'C');
        PyBuffer_Release(&view);
    }
    Py_XDECREF(answer);
    return failed;
}

static int apply(PyObject *function, float *out, size_t out_size, const float *in, size_t in_size)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    const int failed = PyErr_Occurred() ||
                       copy_out(out, out_size, PyObject_CallFunction(function, "N", copy_in(in, in_size)));
    PyGILState_Release(gil);
    return failed;
}

int core_forward(void *callbacks, float *y, const float *x)
{
    const core_callbacks *c = callbacks;
    return apply(c->forward, y, c->measurement_size, x, c->scene_size);
}

int core_adjoint(void *callbacks, float *x, const float *y)
{
    const core_callbacks *c = callbacks;
    return apply(c->adjoint, x, c->scene_size, y, c->measurement_size);
}

int core_denoise(void *callbacks, float *x, const float *z, size_t channels, size_t height, size_t width,
                 double tau)
{
    const core_callbacks *c = callbacks;
    const size_t size = channels * height * width;
    const PyGILState_STATE gil = PyGILState_Ensure();
    const int failed =
        PyErr_Occurred() || copy_out(x, size,
                                     PyObject_CallFunction(c->denoise, "N(nnn)d", copy_in(z, size), channels,
                                                           height, width, tau));
    PyGILState_Release(gil);
    return failed;
}

pel_status core_write_url(void *callbacks, FILE *html, const page_picture *picture, pel_error *err)
{
    const core_callbacks *c = callbacks;
    const pel_image *rgb = &picture->rgb;
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *url = PyObject_CallFunction(c->url_of, "((Nnnn))",
                                          copy_in(rgb->data, rgb->height * rgb->width * rgb->channels),
                                          rgb->height, rgb->width, rgb->channels);
    const char *text = url ? PyUnicode_AsUTF8AndSize(url, NULL) : NULL;
    const pel_status status = text ? PEL_OK : pel_fail(err, PEL_ERR_CALLBACK, "a picture was not encoded");
    if (text)
        fputs(text, html);
    Py_XDECREF(url);
    PyGILState_Release(gil);
    return status;
}

/* The handle leads to the progress through its context, which is cleared once that is gone. */
static int report(PyObject *function, const pel_progress *progress)
{
    PyObject *handle = PyCapsule_New((void *)PROGRESS, PROGRESS, NULL);
    if (!handle)
        return -1;
    PyCapsule_SetContext(handle, progress->estimate ? (void *)progress : NULL);
    PyObject *answer = PyObject_CallFunction(function, "nnO", progress->calls, progress->total_calls, handle);
    PyCapsule_SetContext(handle, NULL);
    Py_DECREF(handle);
    Py_XDECREF(answer);
    return !answer;
}

int core_progress(void *callbacks, const pel_progress *progress)
{
    const core_callbacks *c = callbacks;
    const PyGILState_STATE gil = PyGILState_Ensure();
    const int failed = PyErr_Occurred() || PyErr_CheckSignals() || report(c->progress, progress);
    PyGILState_Release(gil);
    return failed;
}

/* Keeps the GIL, so the job cannot move on meanwhile even if another thread asks. */
PyObject *core_preview(PyObject *Py_UNUSED(module), PyObject *handle)
{
    if (!PyCapsule_GetPointer(handle, PROGRESS))
        return NULL;
    const pel_progress *progress = PyCapsule_GetContext(handle);
    pel_image image = {0};
    pel_error err;
    if (progress && pel_progress_preview(&image, progress, &err))
        return core_raise(&err);
    PyObject *taken = core_take_image(&image);
    pel_image_free(&image);
    return taken;
}
