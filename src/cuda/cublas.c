/* Matrix products, by cuBLAS. */
#include "cuda/runtime.h"

#include <cublas_v2.h>

static cudaDataType type_of(pel_matrices m)
{
    return m.half ? CUDA_R_16F : CUDA_R_32F;
}

static cublasOperation_t operation_of(pel_matrices m)
{
    return m.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* cuBLAS stores by columns, so it is asked for c^T = b^T a^T. With CUBLAS_COMPUTE_32F and its default
 * mathematics, floats are never rounded to TF32. */
void pel_gpu_multiply(pel_matrices c, pel_matrices a, pel_matrices b, int m, int n, int k, int count,
                      float scale, pel_run *run)
{
    static cublasHandle_t handle;
    void *workspace = pel_cuda_workspace(run);
    if (!pel_run_ok(run))
        return;
    const float zero = 0;
    cublasStatus_t status;
    if ((!handle && (status = cublasCreate(&handle))) ||
        (status = cublasSetStream(handle, pel_cuda_stream())) ||
        (status = cublasSetWorkspace(handle, workspace, PEL_WORKSPACE_BYTES)) ||
        (status = cublasGemmStridedBatchedEx(
             handle, operation_of(b), operation_of(a), n, m, k, &scale, b.data, type_of(b), b.row_step,
             (long long)b.step, a.data, type_of(a), a.row_step, (long long)a.step, &zero, c.data, type_of(c),
             c.row_step, (long long)c.step, count, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)))
        pel_run_fail(run, status == CUBLAS_STATUS_ALLOC_FAILED ? PEL_ERR_MEMORY : PEL_ERR_DEVICE,
                     "cuBLAS failed: %s", cublasGetStatusString(status));
}
