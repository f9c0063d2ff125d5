/* Images cross between Python and the library without being copied. */
#include "core.h"

typedef struct pixels {
    PyObject base;
    pel_image image;
} pixels;

static PyTypeObject *pixels_type;

static int pixels_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    const pel_image *image = &((pixels *)self)->image;
    const size_t bytes =
        (image->slices ? image->slices : 1) * image->height * image->width * image->channels * sizeof(float);
    return PyBuffer_FillInfo(view, self, image->data, (Py_ssize_t)bytes, false, flags);
}

static void pixels_free(PyObject *self)
{
    pel_image_free(&((pixels *)self)->image);
    PyObject_Free(self);
    Py_DECREF(pixels_type);
}

int core_images_init(void)
{
    static PyType_Slot slots[] = {{Py_bf_getbuffer, pixels_get_buffer}, {Py_tp_dealloc, pixels_free}, {0}};
    static PyType_Spec spec = {.name = "pellucid._core.Pixels",
                               .basicsize = sizeof(pixels),
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                               .slots = slots};
    pixels_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return pixels_type ? 0 : -1;
}

int core_borrow_image(PyObject *object, void *image)
{
    if (object == Py_None)
        return true;
    PyObject *array;
    int depth, alpha;
    Py_buffer view;
    if (!PyArg_ParseTuple(object, "Oip", &array, &depth, &alpha) ||
        PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT))
        return false;
    const bool fits = (view.ndim == 3 || view.ndim == 4) && strcmp(view.format, "f") == 0;
    const Py_ssize_t *sides = view.shape + (view.ndim == 4);
    if (fits)
        *(pel_image *)image = (pel_image){view.buf,
                                          sides[0],
                                          sides[1],
                                          sides[2],
                                          depth,
                                          alpha,
                                          view.ndim == 4 && view.shape[0] > 1 ? view.shape[0] : 0};
    else
        PyErr_SetString(PyExc_TypeError,
                        "an image must be an aligned float32 array with three axes, or four");
    PyBuffer_Release(&view); /* The call's arguments keep the array alive. */
    return fits;
}

PyObject *core_take_image(pel_image *image)
{
    if (!image->data)
        Py_RETURN_NONE;
    pixels *owner = PyObject_New(pixels, pixels_type);
    if (!owner)
        return NULL;
    owner->image = *image;
    image->data = NULL;
    if (image->slices > 1)
        return Py_BuildValue("Nnnnn", owner, image->slices, image->height, image->width, image->channels);
    return Py_BuildValue("Nnnn", owner, image->height, image->width, image->channels);
}
