// Stands in for the GPU below the real rocminfo (HSA's calls) and beside the real hiprtc (HIP's).
// It is built against ROCm's own headers, and runs the kernel's source on the processor.
//
// As ROCm does, it takes its devices from KFD's topology, less those whose render node the user
// cannot open. A render node is a plain file here, and a word in it names what ails that device.
#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <map>
#include <string>
#include <vector>

static struct { unsigned x; } blockIdx, blockDim, threadIdx;
#undef __global__
#define __global__
#include "kernel.hip"

struct Node {
    std::map<std::string, unsigned> property;
    std::string ailment;
    bool is_gpu() { return property["simd_count"]; }
};

static std::vector<Node> read_nodes(const char* hidden_by, bool with_cpus) {
    std::vector<Node> nodes;
    for (int number = 0;; number++) {
        std::ifstream file(SYSROOT "/sys/class/kfd/kfd/topology/nodes/" + std::to_string(number) + "/properties");
        if (!file) return nodes;
        Node node;
        for (std::string key; file >> key;) file >> node.property[key];
        std::fstream render("/dev/dri/renderD" + std::to_string(node.property["drm_render_minor"]));
        const bool opened = render.is_open();
        render >> node.ailment;
        if (node.is_gpu() ? opened && node.ailment != hidden_by : with_cpus) nodes.push_back(node);
    }
}

static std::vector<Node> agents = read_nodes("unlisted", true), devices = read_nodes("unsupported", false);
static int current;
static bool ails(const char* word) { return devices[current].ailment == word; }

hsa_status_t hsa_init() { return HSA_STATUS_SUCCESS; }
hsa_status_t hsa_shut_down() { return HSA_STATUS_SUCCESS; }
hsa_status_t hsa_system_get_info(hsa_system_info_t, void*) { return HSA_STATUS_SUCCESS; }
hsa_status_t hsa_agent_iterate_isas(hsa_agent_t, hsa_status_t (*)(hsa_isa_t, void*), void*) {
    return HSA_STATUS_SUCCESS;
}
hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t, hsa_status_t (*)(hsa_amd_memory_pool_t, void*), void*) {
    return HSA_STATUS_SUCCESS;
}
hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void*), void* data) {
    for (uint64_t handle = 0; handle < agents.size(); handle++) visit({handle}, data);
    return HSA_STATUS_SUCCESS;
}
hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void* value) {
    Node& node = agents[agent.handle];
    switch (int(attribute)) {
        case HSA_AGENT_INFO_NAME:
        case HSA_AGENT_INFO_VENDOR_NAME:
        case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
        case HSA_AMD_AGENT_INFO_UUID: strcpy((char*)value, "stand-in"); break;
        case HSA_AGENT_INFO_FEATURE: *(uint32_t*)value = 0; break;
        case HSA_AGENT_INFO_DEVICE: *(uint32_t*)value = node.is_gpu() ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU; break;
        case HSA_AMD_AGENT_INFO_BDFID: *(uint32_t*)value = node.property["location_id"]; break;
    }
    return HSA_STATUS_SUCCESS;
}

hipError_t hipInit(unsigned) { return devices.empty() ? hipErrorInvalidDevice : hipSuccess; }
hipError_t hipGetDeviceCount(int* count) { return *count = devices.size(), hipSuccess; }
hipError_t hipSetDevice(int device) { return current = device, hipSuccess; }
hipError_t hipDeviceGetPCIBusId(char* text, int length, int device) {
    auto& property = devices[device].property;
    const unsigned location = property["location_id"];
    snprintf(text, length, "%04x:%02x:%02x.%x", property["domain"], location >> 8, location >> 3 & 31, location & 7);
    return hipSuccess;
}
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
    // The processor's number in the ELF header, from LLVM's "User Guide for AMDGPU Backend".
    static std::map<unsigned, unsigned> numbers = {{90006, 0x2f}, {90010, 0x3f}};
    const auto header = (const Elf64_Ehdr*)image;
    const unsigned wanted = numbers[devices[current].property["gfx_target_version"]];
    *module = (hipModule_t)image;
    return header->e_machine == EM_AMDGPU && (header->e_flags & 0xff) == wanted ? hipSuccess : hipErrorNoBinaryForGpu;
}
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
    const std::string descriptor = std::string(name) + ".kd";
    *function = (hipFunction_t)scramble;
    const size_t size = ((const Elf64_Ehdr*)module)->e_shoff;
    return memmem(module, size, descriptor.data(), descriptor.size()) ? hipSuccess : hipErrorNotFound;
}
hipError_t hipMalloc(void** memory, size_t size) {
    return ails("full") ? hipErrorOutOfMemory : (*memory = malloc(size), hipSuccess);
}
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, void* from, size_t size) { return memcpy(to, from, size), hipSuccess; }
hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t size) { return memcpy(to, from, size), hipSuccess; }
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks, unsigned, unsigned, unsigned threads,
                                 unsigned, unsigned, unsigned, hipStream_t, void** arguments, void**) {
    const auto input = *(unsigned**)arguments[0], output = *(unsigned**)arguments[1];
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks && !ails("idle"); blockIdx.x++)
        for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) ((decltype(&scramble))function)(input, output);
    output[blocks * threads - 1] ^= ails("flips");
    return hipSuccess;
}
hipError_t hipDeviceSynchronize() {
    while (ails("hangs")) pause();
    if (ails("quits")) _exit(0);
    if (ails("faults")) fputs("Memory access fault by GPU\n", stderr), abort();  // as ROCr does
    return hipSuccess;
}
