/* Heat spreads over a plate from a wandering burner. The CPU moves the burner while the GPU spreads
 * the heat, or so it seems: one innocent line makes them take turns, and ktrace finds it.
 * `demo --fixed` is the same program with the report's advice followed. */

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <utility>
#include <vector>

#include <cuda_runtime.h>

constexpr int EXIT_NO_GPU = 77;
constexpr int SIDE = 4096;
constexpr int CENTRE = SIDE / 2 * SIDE + SIDE / 2;
constexpr int STEPS = 200;
constexpr int SWEEPS_PER_STEP = 24;
constexpr int MOVES_PER_STEP = 150000;

__global__ void burn(float *plate, int cell)
{
    plate[cell] += 1000.0f;
}

__global__ void spread_heat(const float *plate, float *next)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x == 0 || y == 0 || x == SIDE - 1 || y == SIDE - 1)
        return;
    int at = y * SIDE + x;
    next[at] =
        (plate[at] + plate[at - 1] + plate[at + 1] + plate[at - SIDE] + plate[at + SIDE]) / 5;
}

static void check(cudaError_t status)
{
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "demo: %s\n", cudaGetErrorString(status));
    exit(EXIT_FAILURE);
}

static float *create_plate()
{
    float *plate;
    check(cudaMalloc(&plate, sizeof(float) * SIDE * SIDE));
    check(cudaMemset(plate, 0, sizeof(float) * SIDE * SIDE));
    return plate;
}

/* A random walk along the plate's middle row, which stays near the centre. */
static int move_burner(std::minstd_rand &random)
{
    long distance = 0;
    for (int move = 0; move < MOVES_PER_STEP; move++)
        distance += random() % 2 ? 1 : -1;
    return CENTRE + static_cast<int>(distance % 16);
}

int main(int argc, char **argv)
{
    bool fixed = argc == 2 && strcmp(argv[1], "--fixed") == 0;
    if (argc > 1 && !fixed) {
        fprintf(stderr, "usage: %s [--fixed]\n", argv[0]);
        return EXIT_FAILURE;
    }

    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
        fprintf(stderr, "demo: there is no usable GPU\n");
        return EXIT_NO_GPU;
    }

    std::vector<float> ordinary_memory(STEPS);
    float *temperatures = ordinary_memory.data();
    if (fixed)
        check(cudaMallocHost(&temperatures, sizeof(float) * STEPS));

    float *plate = create_plate();
    float *next = create_plate();
    std::minstd_rand random;
    for (int step = 0; step < STEPS; step++) {
        burn<<<1, 1>>>(plate, move_burner(random));
        for (int sweep = 0; sweep < SWEEPS_PER_STEP; sweep++) {
            spread_heat<<<dim3(SIDE / 32, SIDE / 8), dim3(32, 8)>>>(plate, next);
            std::swap(plate, next);
        }
        /* "Async" holds only for pinned memory. Otherwise this waits for all the work above. */
        check(cudaMemcpyAsync(&temperatures[step], plate + CENTRE, sizeof(float),
                              cudaMemcpyDeviceToHost));
    }
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    printf("The centre of the plate reached %.1f degrees.\n", temperatures[STEPS - 1]);
    return EXIT_SUCCESS;
}
