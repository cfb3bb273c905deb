// A C++ program that embeds the interpreter. Two threads share a plan, and each counts half
// the rows into a 4x4 grid.
#include <lbpcore.h>

#include <iostream>
#include <thread>
#include <vector>

int main()
{
    Py_Initialize();
    if (lbp_import() < 0) {
        PyErr_Print();
        return 1;
    }
    PyThreadState *python = PyEval_SaveThread();  // from here on, no thread holds the GIL

    const int64_t height = 480, width = 640;
    std::vector<uint16_t> image(height * width);
    for (uint64_t i = 0; i < image.size(); i++)
        image[i] = i * i % 4093;

    lbp_plan plan = nullptr;
    if (int status = lbp_plan_named("lpq:7@tantriggs", &plan)) {
        std::cerr << lbp_message(status) << '\n';
        return 1;
    }
    const int64_t bins = lbp_bins(plan);
    std::vector<std::vector<int64_t>> counts(2, std::vector<int64_t>(4 * 4 * bins));
    int statuses[2];
    auto count_half = [&](int half) {
        lbp_workspace workspace = nullptr;
        statuses[half] = lbp_workspace_new(plan, &workspace);
        if (statuses[half] == LBP_OK)
            statuses[half] = lbp_histogram_grid(
                plan, workspace, image.data(), LBP_UINT16, height, width, 2 * width, 2,
                half * height / 2, (half + 1) * height / 2, nullptr, 0, 0,  // no mask
                counts[half].data(), 4, 4, bins);
        lbp_workspace_free(workspace);
    };
    std::thread other(count_half, 1);
    count_half(0);
    other.join();

    for (size_t i = 0; i < counts[0].size(); i++)
        std::cout << counts[0][i] + counts[1][i] << ' ';
    lbp_plan_free(plan);
    PyEval_RestoreThread(python);
    return Py_FinalizeEx() < 0 || statuses[0] || statuses[1];
}
