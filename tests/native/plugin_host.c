/* A host that knows nothing of Python:  plugin_host PLUGIN MODEL FRAMES HEIGHT WIDTH
 * It opens the plugin twice, as one that reloads its plugins does. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef int (*Inspect)(const char *, const char *, int, int);

int main(int argc, char **argv)
{
    for (int round = 0; round < 2 && argc == 6; round++) {
        void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
        if (!plugin) {
            fputs(dlerror(), stderr);
            return 1;
        }
        Inspect inspect = (Inspect)dlsym(plugin, "inspect");
        if (inspect(argv[2], argv[3], atoi(argv[4]), atoi(argv[5])))
            return 1;
        dlclose(plugin);
    }
    return 0;
}
