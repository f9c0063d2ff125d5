/* The module, its errors and settings, and what it loads. _core.pyi gives the functions' signatures. */
#include "core.h"

#include "frontend/table.h"

PyObject *core_decode(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

static PyObject *exception_for(pel_status status)
{
    switch (status) {
    case PEL_ERR_ARGUMENT:
    case PEL_ERR_SHAPE:
    case PEL_ERR_LIMIT:
    case PEL_ERR_FORMAT:
    case PEL_ERR_UNSUPPORTED:
        return PyExc_ValueError;
    case PEL_ERR_MEMORY:
        return PyExc_MemoryError;
    case PEL_ERR_FILE:
        return PyExc_OSError;
    case PEL_ERR_NUMERIC:
        return PyExc_FloatingPointError;
    default:
        return PyExc_RuntimeError;
    }
}

static PyObject *error_type;

PyObject *core_raise(const pel_error *err)
{
    if (PyErr_Occurred())
        return NULL;
    PyObject *arguments =
        Py_BuildValue("ONz", exception_for(err->status), core_decode(err->message), err->subject);
    if (arguments)
        PyErr_SetObject(error_type, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

/* ---- Settings ---- */

int core_read_settings(PyObject *dictionary, void *out)
{
    core_settings *s = out;
    *s = (core_settings){.options = pel_default_options()};
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Next(dictionary, &at, &key, &value);) {
        const char *name, *text;
        if (!PyArg_Parse(key, "s", &name) || !PyArg_Parse(value, "s", &text))
            return false;
        const pel_setting *setting = pel_setting_find(name);
        pel_error err;
        if (setting && setting->groups & PEL_SETTINGS_PRIOR
                ? pel_prior_options_set(&s->prior, name, text, &err)
                : pel_options_set(&s->options, name, text, &err))
            return core_raise(&err) != NULL;
    }
    s->prior.threads = s->options.threads;
    return true;
}

PyObject *core_append(PyObject *list, PyObject *item)
{
    if (!item || PyList_Append(list, item))
        Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

static PyObject *list_settings(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    PyObject *list = PyList_New(0);
    const pel_setting *s;
    for (size_t i = 0; list && (s = pel_setting_at(i)); i++)
        list = core_append(list, Py_BuildValue("ssI", s->name, s->help, s->groups));
    return list;
}

static PyObject *locate_prior(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *name;
    if (!PyArg_ParseTuple(args, "y", &name))
        return NULL;
    pel_prior_source source;
    pel_error err;
    if (pel_prior_locate(&source, name, &err))
        return core_raise(&err);
    return Py_BuildValue("ysz", source.path, source.repository, source.file);
}

static PyObject *lpips_hub_file(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return Py_BuildValue("ss", pel_lpips_hub_file()->repository, pel_lpips_hub_file()->file);
}

/* ---- Objects that stay loaded, as capsules ---- */

static void free_prior(PyObject *capsule)
{
    pel_prior_free(PyCapsule_GetPointer(capsule, CORE_PRIOR));
}

static PyObject *load_prior(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *path, *config;
    core_settings s;
    Py_ssize_t length; /* Only with a length does "z" take bytes. */
    if (!PyArg_ParseTuple(args, "z#zO&", &path, &length, &config, core_read_settings, &s))
        return NULL;
    s.prior.config = config;
    pel_prior *prior;
    pel_error err;
    WITHOUT_GIL(pel_prior_load(&prior, path, &s.prior, &err));
    if (!prior)
        return core_raise(&err);
    return Py_BuildValue("NN", PyCapsule_New(prior, CORE_PRIOR, free_prior),
                         core_decode(pel_prior_device(prior)));
}

static void free_lpips(PyObject *capsule)
{
    pel_lpips_free(PyCapsule_GetPointer(capsule, CORE_LPIPS));
}

static PyObject *load_lpips(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *backbone, *heads;
    if (!PyArg_ParseTuple(args, "yy", &backbone, &heads))
        return NULL;
    pel_lpips *lpips;
    pel_error err;
    WITHOUT_GIL(pel_lpips_load(&lpips, backbone, heads, &err));
    return lpips ? PyCapsule_New(lpips, CORE_LPIPS, free_lpips) : core_raise(&err);
}

static void free_calibration(PyObject *capsule)
{
    pel_calibration_free(PyCapsule_GetPointer(capsule, CORE_CALIBRATION));
}

static PyObject *parse_calibration(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *text;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &text, &size))
        return NULL;
    pel_calibration *calibration;
    pel_error err;
    pel_calibration_parse(&calibration, text, (size_t)size, &err);
    return calibration ? PyCapsule_New(calibration, CORE_CALIBRATION, free_calibration) : core_raise(&err);
}

bool core_open_capsule(void *out, PyObject *capsule, const char *name)
{
    *(void **)out = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, name);
    return !PyErr_Occurred();
}

static PyObject *read_table(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *bytes;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &bytes, &size))
        return NULL;
    pel_image image;
    pel_error err;
    if (table_decode(&image, bytes, (size_t)size, &err))
        return core_raise(&err);
    PyObject *taken = core_take_image(&image);
    pel_image_free(&image);
    return taken;
}

PyMODINIT_FUNC PyInit__core(void)
{
    static PyMethodDef functions[] = {
        {"list_settings", list_settings, METH_NOARGS, NULL},
        {"locate_prior", locate_prior, METH_VARARGS, NULL},
        {"lpips_hub_file", lpips_hub_file, METH_NOARGS, NULL},
        {"load_prior", load_prior, METH_VARARGS, NULL},
        {"load_lpips", load_lpips, METH_VARARGS, NULL},
        {"restore", core_restore, METH_VARARGS, NULL},
        {"degrade", core_degrade, METH_VARARGS, NULL},
        {"compare", core_compare, METH_VARARGS, NULL},
        {"parse_calibration", parse_calibration, METH_VARARGS, NULL},
        {"calibrate", core_calibrate, METH_VARARGS, NULL},
        {"measure_psf", core_measure_psf, METH_VARARGS, NULL},
        {"check_axes", core_check_axes, METH_VARARGS, NULL},
        {"check_job", core_check_job, METH_VARARGS, NULL},
        {"check_comparison", core_check_comparison, METH_VARARGS, NULL},
        {"read_table", read_table, METH_VARARGS, NULL},
        {"preview", core_preview, METH_O, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "pellucid._core", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    error_type = module ? PyErr_NewException("pellucid._core.Error", NULL, NULL) : NULL;
    if (!error_type || core_images_init() || PyModule_AddObjectRef(module, "Error", error_type) ||
        PyModule_AddIntMacro(module, PEL_MAX_PIXELS) || PyModule_AddIntMacro(module, TABLE_MAX_BYTES) ||
        PyModule_AddStringConstant(module, "VERSION", pel_version()) ||
        PyModule_AddIntMacro(module, PEL_DEPTH_FLOAT) || PyModule_AddIntMacro(module, PEL_DEPTH_8) ||
        PyModule_AddIntMacro(module, PEL_DEPTH_16) || PyModule_AddIntMacro(module, PEL_SETTINGS_PROBLEM) ||
        PyModule_AddIntMacro(module, PEL_SETTINGS_DEGRADE) ||
        PyModule_AddIntMacro(module, PEL_SETTINGS_SAMPLING) ||
        PyModule_AddIntMacro(module, PEL_SETTINGS_PRIOR) || PyModule_AddIntMacro(module, PEL_SETTINGS_EXTRAS))
        Py_CLEAR(module);
    return module;
}
