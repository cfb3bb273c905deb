// An inspection loop that embeds Python:  embed_example MODEL FRAMES HEIGHT WIDTH
// MODEL is from `lbpcore train --inspect`. FRAMES, a file or a pipe of raw 8-bit grey frames, stands
// in for a camera. Built with AS_PLUGIN, this is a library whose host calls inspect().
#include <lbpcore.h>

#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>
#include <vector>
#ifndef _WIN32
#include <dlfcn.h>
#endif

// Python then stays until the process ends, since NumPy cannot be imported a second time.
static void start_python()
{
#ifndef _WIN32
    // Extension modules need Python's symbols, which a host hides if it opens us with RTLD_LOCAL.
    Dl_info python;
    if (dladdr(reinterpret_cast<void *>(Py_InitializeEx), &python))
        dlopen(python.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
#endif
    // Python takes over Ctrl-C when its signal module is first imported, unless there is a handler.
    bool has_handler = PyOS_getsig(SIGINT) != SIG_DFL;
    Py_InitializeEx(0);
    Py_XDECREF(PyImport_ImportModule("signal"));
    if (!has_handler)
        std::signal(SIGINT, SIG_DFL);
    PyEval_SaveThread();  // from here on, no thread holds the GIL
}

static bool import_lbpcore()
{
    if (!Py_IsInitialized())
        start_python();
    PyGILState_STATE gil = PyGILState_Ensure();
    bool is_imported = lbp_import() == 0;
    if (!is_imported)
        PyErr_Print();
    PyGILState_Release(gil);
    return is_imported;
}

// Threads take frames in turn, judge them side by side, and report them in order.
class Line {
    lbp_model model;
    std::istream &camera;
    int64_t height, width;
    std::mutex reading, reporting;
    std::condition_variable has_reported;
    int64_t n_read = 0, n_reported = 0;

    // Give the frame's number, or -1 at the end.
    int64_t read(std::vector<char> &frame)
    {
        std::lock_guard<std::mutex> lock(reading);
        return camera.read(frame.data(), frame.size()) ? n_read++ : -1;
    }

    void report(int64_t number, int status, const lbp_verdict &verdict)
    {
        std::unique_lock<std::mutex> lock(reporting);
        has_reported.wait(lock, [&] { return n_reported == number; });
        has_failed |= status != LBP_OK;
        if (status == LBP_OK)
            std::cout << describe(verdict) << std::endl;
        else
            std::cout << "error: " << lbp_message(status) << std::endl;
        ++n_reported;
        has_reported.notify_all();
    }

    std::string describe(const lbp_verdict &verdict) const
    {
        bool has_class = verdict.class_index >= 0;
        std::string name = has_class ? lbp_class_name(model, verdict.class_index) : "unknown";
        bool is_reject = !has_class || name == "defect";
        if (!is_reject || verdict.worst_top < 0)
            return name;
        return name + ": the worst window starts at row " + std::to_string(verdict.worst_top)
               + ", column " + std::to_string(verdict.worst_left);
    }

public:
    bool has_failed = false;

    Line(lbp_model model, std::istream &camera, int64_t height, int64_t width)
        : model(model), camera(camera), height(height), width(width)
    {
    }

    void work(lbp_workspace workspace)
    {
        std::vector<char> frame(height * width);
        for (int64_t number = read(frame); number >= 0; number = read(frame)) {
            lbp_verdict verdict;
            int status = lbp_classify(model, workspace, frame.data(), LBP_UINT8, height, width,
                                      width, 1,       // the strides
                                      1, 0,           // one channel
                                      nullptr, 0, 0,  // no mask
                                      &verdict);
            report(number, status, verdict);
        }
    }
};

// Print a line for each frame. Return 0 if every one could be judged.
extern "C" int inspect(const char *model_path, const char *frames_path, int height, int width)
{
    std::ifstream camera(frames_path, std::ios::binary);
    if (!camera || height < 1 || width < 1) {
        std::cerr << "cannot read frames of that size from " << frames_path << '\n';
        return 1;
    }
    lbp_model model = nullptr;
    if (!import_lbpcore() || lbp_model_load(model_path, &model) != LBP_OK) {
        std::cerr << lbp_last_error() << '\n';
        return 1;
    }
    lbp_workspace workspaces[2] = {};
    for (lbp_workspace &workspace : workspaces)
        lbp_workspace_new(model, &workspace);  // if it fails, so does each call that needs it

    Line line(model, camera, height, width);
    std::thread other(&Line::work, &line, workspaces[1]);
    line.work(workspaces[0]);
    other.join();

    for (lbp_workspace workspace : workspaces)
        lbp_workspace_free(workspace);
    lbp_model_free(model);
    return line.has_failed;
}

#ifndef AS_PLUGIN
int main(int argc, char **argv)
{
    if (argc != 5) {
        std::cerr << "usage: embed_example MODEL FRAMES HEIGHT WIDTH\n";
        return 2;
    }
    return inspect(argv[1], argv[2], std::atoi(argv[3]), std::atoi(argv[4]));
}
#endif
