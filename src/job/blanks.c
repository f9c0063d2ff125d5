#include "job/blanks.h"

static const float *input_at(const pel_job *job, size_t y, size_t x)
{
    const pel_rect part = pel_job_frame(job);
    return job->input->data + ((part.y + y) * job->input->width + part.x + x) * job->input->channels;
}

static pel_vec filled_plane(pel_job *job, double value)
{
    const pel_rect part = pel_job_frame(job);
    const pel_vec plane = pel_vec_host(&job->run, (pel_shape){1, 1, part.height, part.width});
    pel_vec_fill(plane, value);
    return plane;
}

void pel_job_blank(pel_job *job, size_t pixel)
{
    if (job->plan.known.data && job->plan.known.data[pixel] == 0)
        return;
    if (!job->plan.known.data)
        job->plan.known = filled_plane(job, 1);
    if (!job->blank.data)
        job->blank = filled_plane(job, 0);
    if (!pel_run_ok(&job->run))
        return;
    job->plan.known.data[pixel] = 0;
    job->blank.data[pixel] = 1;
}

static bool is_clear(const pel_image *image, const float *pixel)
{
    return image->alpha && pixel[image->channels - 1] == 0;
}

/* Both comparisons are false for a value that is a measurement. */
static bool is_no_data(float value, float no_data)
{
    return !(fabsf(value) < INFINITY) | (value == no_data);
}

void pel_job_find_blanks(pel_job *job)
{
    const pel_image *input = job->input;
    const pel_rect part = pel_job_frame(job);
    const float no_data = job->problem->file.has_no_data ? (float)job->problem->file.no_data : NAN;
    for (size_t y = 0; y < part.height && pel_run_ok(&job->run); y++) {
        const float *row = input_at(job, y, 0);
        int suspects = input->alpha;
        for (size_t i = 0; i < part.width * input->channels; i++)
            suspects += is_no_data(row[i], no_data);
        for (size_t x = 0; x < part.width && suspects; x++) {
            const float *pixel = row + x * input->channels;
            bool blank = is_clear(input, pixel);
            for (size_t c = 0; c < input->channels - input->alpha; c++)
                blank |= is_no_data(pixel[c], no_data);
            if (blank)
                pel_job_blank(job, y * part.width + x);
        }
    }
    if (!job->blank.data)
        return;
    pel_note(job, "%.3g%% of the pixels hold no data, and stay as they are", 100 * pel_vec_mean(job->blank));
    if (pel_vec_mean(job->plan.known) == 0)
        pel_run_blame(&job->run, "image", PEL_ERR_ARGUMENT,
                      "the image holds no data: every pixel is NaN, infinite, masked or transparent");
}

/* Enlarged opacity has soft edges, through which the colour of a clear pixel would show. */
void pel_job_return_blanks(const pel_job *job, pel_image *out)
{
    const size_t scale = job->plan.scale, colours = out->channels - out->alpha;
    for (size_t y = 0; y < out->height && job->blank.data && pel_run_ok(&job->run); y++) {
        for (size_t x = 0; x < out->width; x++) {
            if (job->blank.data[y / scale * job->blank.shape.w + x / scale] == 0)
                continue;
            const float *pixel = input_at(job, y / scale, x / scale);
            if (scale == 1 || !is_clear(job->input, pixel))
                memcpy(out->data + (y * out->width + x) * out->channels, pixel, colours * sizeof(float));
        }
    }
}
