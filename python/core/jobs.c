/* Restoring, degrading, calibrating and comparing. _core.pyi gives the functions' signatures. */
#include "core.h"

#include "pellucid/axes.h"
#include "pellucid/psf.h"

#include <stdlib.h>

static PyObject *problem_as_texts(const pel_problem *problem)
{
    const pel_options options = {.problem = *problem};
    PyObject *list = PyList_New(0);
    const pel_setting *s;
    for (size_t i = 0; list && (s = pel_setting_at(i)); i++) {
        if (s->groups & PEL_SETTINGS_PROBLEM) {
            const pel_setting_text value = pel_options_get(&options, s->name);
            list = core_append(list, Py_BuildValue("ss", s->name, value.text));
        }
    }
    return list;
}

static PyObject *take_samples(pel_result *result)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < result->sample_count; i++)
        list = core_append(list, core_take_image(&result->samples[i]));
    return list;
}

static PyObject *take_result(pel_result *r)
{
    // clang-format off
    PyObject *fields = Py_BuildValue("{sN sN sN sN sN sN sN sN sd s(dd) sn sd ss sN sN}",
        "image", core_take_image(&r->image),
        "lower", core_take_image(&r->lower),
        "upper", core_take_image(&r->upper),
        "samples", take_samples(r),
        "residual", core_take_image(&r->residual),
        "kernel", core_take_image(&r->kernel),
        "blur_map", core_take_image(&r->blur_map),
        "problem", problem_as_texts(&r->problem),
        "noise", r->problem.noise,
        "range", r->problem.black, r->problem.white,
        "calls", r->calls,
        "seconds", r->seconds,
        "verdict", pel_verdict_name(r->verdict),
        "advice", core_decode(r->advice),
        "notes", core_decode(r->notes));
    // clang-format on
    pel_result_free(r);
    return fields;
}

/* What all jobs share. It must not move. */
typedef struct request {
    pel_image input;
    core_settings settings;
    core_callbacks callbacks;
} request;

/* An "O&" converter from (input, settings, kernel, mask, progress, unrounded), and perhaps `only`. */
static int read_job(PyObject *tuple, void *out)
{
    request *j = out;
    pel_options *options = &j->settings.options;
    int unrounded;
    if (!PyArg_ParseTuple(tuple, "O&O&O&O&Op|O&", core_borrow_image, &j->input, core_read_settings,
                          &j->settings, core_borrow_image, &options->problem.blur.kernel, core_borrow_image,
                          &options->problem.mask, &j->callbacks.progress, &unrounded, core_borrow_image,
                          &options->problem.only))
        return false;
    options->extras.unrounded = unrounded;
    if (options->problem.blur.kernel.data)
        options->problem.blur.kind = PEL_BLUR_KERNEL;
    options->progress = j->callbacks.progress == Py_None ? NULL : core_progress;
    options->progress_context = &j->callbacks;
    return true;
}

/* From (forward, adjoint, matrix, (height, width, channels), count, noise), or None. */
static bool read_operator(request *j, PyObject *tuple)
{
    if (tuple == Py_None)
        return true;
    core_callbacks *c = &j->callbacks;
    pel_operator *a = &j->settings.options.problem.custom;
    pel_image matrix = {0};
    if (!PyArg_ParseTuple(tuple, "OOO&(nnn)nd", &c->forward, &c->adjoint, core_borrow_image, &matrix,
                          &a->height, &a->width, &a->channels, &a->count, &j->settings.options.problem.noise))
        return false;
    c->scene_size = a->height * a->width * a->channels;
    c->measurement_size = a->count;
    a->matrix = matrix.data;
    a->forward = core_forward;
    a->adjoint = core_adjoint;
    a->context = c;
    return true;
}

/* From (variance, reference, the bytes of a JPEG's two tables or None, whether its colour was subsampled). */
static bool read_evidence(pel_problem *problem, PyObject *tuple)
{
    const char *tables;
    Py_ssize_t size;
    int subsampled;
    if (!PyArg_ParseTuple(tuple, "O&O&z#p", core_borrow_image, &problem->variance, core_borrow_image,
                          &problem->reference, &tables, &size, &subsampled))
        return false;
    if (tables && size == sizeof problem->file.jpeg_tables)
        memcpy(problem->file.jpeg_tables, tables, sizeof problem->file.jpeg_tables);
    problem->file.jpeg_subsampled = subsampled;
    return true;
}

/* From a loaded prior, or from (denoise, tau_min, tau_max), in which case *made is the caller's to free. */
static const pel_prior *read_prior(pel_prior **made, request *j, PyObject *object)
{
    *made = NULL;
    if (!PyTuple_Check(object))
        return PyCapsule_GetPointer(object, CORE_PRIOR);
    pel_denoiser denoiser = {.denoise = core_denoise, .context = &j->callbacks};
    pel_error err;
    if (PyArg_ParseTuple(object, "Odd", &j->callbacks.denoise, &denoiser.tau_min, &denoiser.tau_max) &&
        pel_prior_from_denoiser(made, &denoiser, &err))
        core_raise(&err);
    return *made;
}

static PyObject *finish(pel_result *result, pel_status status, const pel_error *err)
{
    if (status == PEL_OK && !PyErr_Occurred())
        return take_result(result);
    pel_result_free(result);
    return core_raise(err);
}

/* Also makes the page, if `content` has a title. Needs no GIL. */
static pel_status restore(pel_result *result, char **html, request *j, const pel_prior *prior,
                          page_content content, pel_error *err)
{
    const pel_options *options = &j->settings.options;
    if (!content.title)
        return pel_restore(result, &j->input, prior, options, err);
    content.before = options->problem.custom.height ? NULL : &j->input;
    content.result = result;
    content.level = options->extras.level;
    content.write_url = core_write_url;
    content.context = &j->callbacks;
    const pel_status status = page_restore(result, &j->input, prior, options, err);
    return status ? status : page_make(html, &content, err);
}

PyObject *core_restore(PyObject *Py_UNUSED(module), PyObject *args)
{
    request j = {0};
    PyObject *evidence, *custom, *given_prior, *calibration, *page;
    int bounds, residual;
    page_content content = {0};
    if (!PyArg_ParseTuple(args, "O&OOOOppO", read_job, &j, &evidence, &custom, &given_prior, &calibration,
                          &bounds, &residual, &page) ||
        !core_open_capsule(&j.settings.options.extras.calibration, calibration, CORE_CALIBRATION) ||
        !read_evidence(&j.settings.options.problem, evidence) || !read_operator(&j, custom) ||
        (page != Py_None &&
         !PyArg_ParseTuple(page, "ssO", &content.title, &content.command, &j.callbacks.url_of)))
        return NULL;
    j.settings.options.extras.bounds = bounds;
    j.settings.options.extras.residual = residual;
    pel_prior *made;
    const pel_prior *prior = read_prior(&made, &j, given_prior);
    if (!prior)
        return NULL;

    pel_result result;
    char *html = NULL;
    pel_error err;
    pel_status status;
    WITHOUT_GIL(status = restore(&result, &html, &j, prior, content, &err));
    pel_prior_free(made);
    PyObject *fields = finish(&result, status, &err);
    PyObject *answer = fields ? Py_BuildValue("NN", fields, core_decode(html ? html : "")) : NULL;
    free(html);
    return answer;
}

PyObject *core_degrade(PyObject *Py_UNUSED(module), PyObject *args)
{
    request j = {0};
    PyObject *custom;
    if (!PyArg_ParseTuple(args, "O&O", read_job, &j, &custom) || !read_operator(&j, custom))
        return NULL;
    pel_result result;
    pel_error err;
    pel_status status;
    WITHOUT_GIL(status = pel_degrade(&result, &j.input, &j.settings.options, &err));
    return finish(&result, status, &err);
}

/* Returns false at the end of the pictures, and on failure. */
static bool add_next(pel_calibrator *calibrator, PyObject *pictures, pel_error *err)
{
    PyObject *next = PyIter_Next(pictures);
    pel_image picture = {0};
    bool added = next && core_borrow_image(next, &picture);
    if (added)
        WITHOUT_GIL(added = pel_calibrator_add(calibrator, &picture, err) == PEL_OK);
    Py_XDECREF(next);
    return added;
}

PyObject *core_calibrate(PyObject *Py_UNUSED(module), PyObject *args)
{
    request j = {0};
    PyObject *given_prior, *pictures;
    Py_ssize_t count, trials;
    if (!PyArg_ParseTuple(args, "O&OOnn", read_job, &j, &given_prior, &pictures, &count, &trials))
        return NULL;
    pel_prior *made;
    const pel_prior *prior = read_prior(&made, &j, given_prior);
    if (!prior)
        return NULL;

    pel_calibrator *calibrator;
    pel_calibration *fitted = NULL;
    pel_error err = {PEL_OK, ""};
    pel_calibrator_create(&calibrator, prior, &j.settings.options, (size_t)count, (size_t)trials, &err);
    while (calibrator && add_next(calibrator, pictures, &err)) {
    }
    if (err.status == PEL_OK && !PyErr_Occurred())
        WITHOUT_GIL(pel_calibrator_fit(&fitted, calibrator, &err));
    PyObject *text = fitted ? PyBytes_FromString(pel_calibration_text(fitted)) : core_raise(&err);
    pel_calibration_free(fitted);
    pel_calibrator_free(calibrator);
    pel_prior_free(made);
    return text;
}

PyObject *core_compare(PyObject *Py_UNUSED(module), PyObject *args)
{
    pel_image image = {0}, truth = {0};
    core_settings s;
    PyObject *lpips;
    if (!PyArg_ParseTuple(args, "O&O&O&O", core_borrow_image, &image, core_borrow_image, &truth,
                          core_read_settings, &s, &lpips))
        return NULL;
    const pel_problem *given = &s.options.problem;
    pel_compare_options options = {given->black, given->white, given->crop, .threads = s.options.threads};
    if (!core_open_capsule(&options.lpips, lpips, CORE_LPIPS))
        return NULL;

    pel_comparison c;
    pel_error err;
    pel_status status;
    WITHOUT_GIL(status = pel_compare(&c, &image, &truth, &options, &err));
    if (status != PEL_OK)
        return core_raise(&err);
    return Py_BuildValue("dddddddd", c.whole.psnr, c.whole.ssim, c.whole.ssim_gaussian, c.whole.lpips,
                         c.hole.psnr, c.hole.ssim, c.hole.lpips, c.bge);
}

PyObject *core_measure_psf(PyObject *Py_UNUSED(module), PyObject *args)
{
    pel_image picture = {0}, psf;
    Py_ssize_t side;
    core_settings layout;
    if (!PyArg_ParseTuple(args, "O&nO&", core_borrow_image, &picture, &side, core_read_settings, &layout))
        return NULL;
    pel_error err;
    WITHOUT_GIL(
        pel_measure_psf_grid(&psf, NULL, &picture, (size_t)side, layout.options.problem.blur_grid, &err));
    PyObject *taken = psf.data ? core_take_image(&psf) : core_raise(&err);
    pel_image_free(&psf);
    return taken;
}

PyObject *core_check_axes(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *axes;
    PyObject *sides;
    if (!PyArg_ParseTuple(args, "sO!", &axes, &PyTuple_Type, &sides))
        return NULL;
    size_t shape[PEL_AXES] = {0};
    for (Py_ssize_t i = 0; i < PyTuple_Size(sides) && i < PEL_AXES; i++)
        shape[i] = PyLong_AsSize_t(PyTuple_GetItem(sides, i));
    pel_error err;
    if (PyErr_Occurred() || pel_layout_of(&(pel_layout){0}, axes, shape, (size_t)PyTuple_Size(sides), &err))
        return core_raise(&err);
    Py_RETURN_NONE;
}

/* ---- Whether there is room, before Python makes its float32 copies of the images ---- */

typedef struct estimate {
    pel_image sizes;
    double copied; /* Bytes for each pixel. */
    const pel_options *options;
    const pel_prior *prior; /* NULL for degrading. */
    const pel_compare_options *comparison;
} estimate;

static double bytes_of(const void *context, size_t height, size_t width)
{
    const estimate *p = context;
    const pel_image image = {.height = height, .width = width, .channels = p->sizes.channels};
    const double work = p->comparison ? pel_compare_memory(&image, p->comparison)
                        : p->prior    ? pel_restore_memory(&image, p->prior, p->options)
                                      : pel_degrade_memory(&image, p->options);
    return work + p->copied * (double)height * (double)width;
}

static PyObject *check(const estimate *p)
{
    pel_error err;
    if (pel_memory_check(&(pel_demand){p->sizes.height, p->sizes.width, bytes_of, p, "an image"}, &err))
        return core_raise(&err);
    Py_RETURN_NONE;
}

PyObject *core_check_job(PyObject *Py_UNUSED(module), PyObject *args)
{
    request j = {0};
    estimate p = {.options = &j.settings.options};
    PyObject *given_prior;
    int masked, bounds;
    if (!PyArg_ParseTuple(args, "(nnn)dO&pOp", &p.sizes.height, &p.sizes.width, &p.sizes.channels, &p.copied,
                          read_job, &j, &masked, &given_prior, &bounds))
        return NULL;
    j.settings.options.problem.mask.data = masked ? &(float){0} : NULL; /* Only that there is one matters. */
    j.settings.options.extras.bounds = bounds;
    pel_prior *made = NULL;
    if (given_prior != Py_None && !(p.prior = read_prior(&made, &j, given_prior)))
        return NULL;
    PyObject *answer = check(&p);
    pel_prior_free(made);
    return answer;
}

PyObject *core_check_comparison(PyObject *Py_UNUSED(module), PyObject *args)
{
    pel_compare_options options = {0};
    estimate p = {.comparison = &options};
    PyObject *lpips;
    if (!PyArg_ParseTuple(args, "(nnn)dO", &p.sizes.height, &p.sizes.width, &p.sizes.channels, &p.copied,
                          &lpips) ||
        !core_open_capsule(&options.lpips, lpips, CORE_LPIPS))
        return NULL;
    return check(&p);
}
