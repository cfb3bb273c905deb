// An extension whose destructors use lbpcore as the process ends. HOW picks the way.
#include <lbpcore.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

struct Owner {
    lbp_plan plan = nullptr;
    lbp_workspace workspace = nullptr;
    int status;

    Owner()
    {
        status = lbp_plan_named("clbp:8,1", &plan);
        if (status == LBP_OK)
            status = lbp_workspace_new(plan, &workspace);
    }
    ~Owner()
    {
        lbp_plan_free(plan);
        lbp_workspace_free(workspace);
    }
    int64_t n_counted()
    {
        uint8_t image[8 * 8] = {0};
        int64_t counts[200] = {0}, total = 0;
        lbp_histogram(plan, workspace, image, LBP_UINT8, 8, 8, 8, 1, 0, 8, counts, 200);
        for (int64_t count : counts)
            total += count;
        return total;
    }
};

// A thread that repeats a task until this is destroyed, and is then joined.
struct Worker {
    std::atomic<bool> has_begun{false}, must_stop{false};
    std::thread thread;

    explicit Worker(void (*task)())
    {
        Py_BEGIN_ALLOW_THREADS
        thread = std::thread([=] {
            for (; !must_stop; has_begun = true)
                task();
        });
        while (!has_begun)
            std::this_thread::yield();
        Py_END_ALLOW_THREADS
    }
    ~Worker()
    {
        must_stop = true;
        thread.join();
        std::puts("joined");
    }
};

static void count()
{
    thread_local Owner owner;
    if (owner.n_counted() != 36)
        std::abort();
}

static void make_and_free()
{
    Owner owner;
    if (owner.status != LBP_OK && owner.status != LBP_SHUT_DOWN)
        std::abort();
}

// Python 3.11 itself hangs in the child if a fork catches any thread making its thread state.
static void make_and_free_with_one_thread_state()
{
    if (!PyGILState_GetThisThreadState()) {
        PyGILState_Ensure();
        PyEval_SaveThread();
    }
    make_and_free();
}

struct Latecomer {
    Owner early;
    ~Latecomer()
    {
        Owner late;
        std::printf("%d: %s\n", (int)early.n_counted(), lbp_last_error());
    }
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "exiting", nullptr, -1};

PyMODINIT_FUNC PyInit_exiting()
{
    if (lbp_import() < 0)
        return nullptr;
    std::string how = std::getenv("HOW");
    if (how == "static") {
        static Owner owner;
    } else if (how == "thread_local") {
        count();
    } else if (how == "joined with the GIL") {
        Worker worker(count);
    } else if (how == "joined during shutdown") {
        auto destroy = [](PyObject *capsule) { delete (Worker *)PyCapsule_GetPointer(capsule, 0); };
        PyObject *capsule = PyCapsule_New(new Worker(count), nullptr, destroy);
        PySys_SetObject("worker", capsule);
        Py_DECREF(capsule);
    } else if (how == "joined after shutdown") {
        static Worker worker(count);
    } else if (how == "exit() with the GIL") {
        static Worker worker(count);
        std::exit(0);
    } else if (how == "making during shutdown") {
        static Worker worker(make_and_free);
    } else if (how == "making during a fork") {
        static Worker worker(make_and_free_with_one_thread_state);
    } else if (how == "making after shutdown") {
        static Latecomer latecomer;
    } else {
        std::abort();
    }
    return PyModule_Create(&definition);
}
