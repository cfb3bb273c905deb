// An inspection loop that embeds Python:  embed_example MODEL FRAMES HEIGHT WIDTH
// FRAMES is a file of raw 8-bit grey frames, which stands in for a camera.
#include <lbpcore.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

// Classify frames with a workspace of this object's own. Each thread needs one.
class Inspector {
    lbp_model model;
    lbp_workspace workspace = nullptr;
    std::vector<double> distances;

public:
    explicit Inspector(lbp_model model) : model(model), distances(lbp_n_classes(model))
    {
        lbp_workspace_new(model, &workspace);  // if it fails, so does each call that needs it
    }
    Inspector(const Inspector &) = delete;
    ~Inspector() { lbp_workspace_free(workspace); }

    const char *verdict(const char *frame, int64_t height, int64_t width)
    {
        int status = lbp_class_distances(model, workspace, frame, LBP_UINT8, height, width, width, 1,
                                         1, 0,           // one channel
                                         nullptr, 0, 0,  // no mask
                                         distances.data(), distances.size());
        if (status != LBP_OK)
            return lbp_message(status);
        auto nearest = std::min_element(distances.begin(), distances.end());
        if (std::isinf(*nearest) || *nearest > lbp_max_distance(model))
            return "unknown";
        return lbp_class_name(model, nearest - distances.begin());
    }
};

static int inspect(const char *model_path, const char *frames_path, int64_t height, int64_t width)
{
    std::ifstream file(frames_path, std::ios::binary);
    std::vector<char> frames(std::istreambuf_iterator<char>(file), {});
    if (frames.empty() || height < 1 || width < 1) {
        std::cerr << "no frames in " << frames_path << '\n';
        return 1;
    }
    lbp_model model = nullptr;
    if (lbp_model_load(model_path, &model) != LBP_OK) {
        std::cerr << lbp_last_error() << '\n';
        return 1;
    }

    std::vector<const char *> verdicts(frames.size() / (height * width));
    auto take_every_other = [&](size_t first) {
        Inspector inspector(model);
        for (size_t i = first; i < verdicts.size(); i += 2)
            verdicts[i] = inspector.verdict(&frames[i * height * width], height, width);
    };
    std::thread other(take_every_other, 1);
    take_every_other(0);
    other.join();

    for (const char *verdict : verdicts)
        std::cout << verdict << '\n';
    lbp_model_free(model);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        std::cerr << "usage: embed_example MODEL FRAMES HEIGHT WIDTH\n";
        return 2;
    }
    Py_Initialize();
    if (lbp_import() < 0) {
        PyErr_Print();
        return 1;
    }
    PyThreadState *python = PyEval_SaveThread();  // from here on, no thread holds the GIL
    int failed = inspect(argv[1], argv[2], std::stoll(argv[3]), std::stoll(argv[4]));
    PyEval_RestoreThread(python);
    return Py_FinalizeEx() < 0 || failed;
}
