// Stands in for the GPU below the real rocminfo (HSA's calls) and beside the real hiprtc (HIP's).
// It is built against ROCm's own headers, and runs the kernel's source on the processor.
//
// As ROCm does, it takes its devices from KFD's topology, less those whose render node the user
// cannot open. A render node is a plain file here, and a word in it names what ails that device.
//
// Each device has 1 MiB of memory, and a clock that a copy moves on by what it would take on an
// MI300X. The rates are the pass marks of AMD's acceptance guide for BabelStream's Copy, Azure's for
// copies from the host, and what AMD measured with RVS between two GPUs. Each timing has 2% of noise.
#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <map>
#include <random>
#include <string>
#include <vector>

static struct { unsigned x; } blockIdx, blockDim, threadIdx, gridDim;
static void atomicAdd(unsigned long long* sum, unsigned long long more) { *sum += more; }
#undef __global__
#undef __device__
#define __global__
#define __device__
#include "burn_in.hip"
#include "kernel.hip"

constexpr size_t MEMORY = 1 << 20, FOR_THE_PROOF = 2 << 20;
constexpr double IN_MEMORY = 4177, FROM_HOST = 48, TO_PEER = 48.8;  // GB/s
constexpr int HOST = -1;

struct Node {
    std::map<std::string, unsigned> property;
    std::string ailment;
    double milliseconds = 0;
    size_t used = 0;
    std::string render_node() { return "/dev/dri/renderD" + std::to_string(property["drm_render_minor"]); }
    bool is_gpu() { return property["simd_count"]; }
};

static std::vector<Node> read_nodes(const char* hidden_by, bool with_cpus) {
    std::vector<Node> nodes;
    for (int number = 0;; number++) {
        std::ifstream file(SYSROOT "/sys/class/kfd/kfd/topology/nodes/" + std::to_string(number) + "/properties");
        if (!file) return nodes;
        Node node;
        for (std::string key; file >> key;) file >> node.property[key];
        std::fstream render(node.render_node());
        const bool opened = render.is_open();
        render >> node.ailment;
        if (node.is_gpu() ? opened && node.ailment != hidden_by : with_cpus) nodes.push_back(node);
    }
}

static std::vector<Node> agents = read_nodes("unlisted", true), devices = read_nodes("unsupported", false);
static int current;
static bool ails(const char* word, int device = current) { return devices[device].ailment == word; }

struct Buffer { int device; size_t size; };
static std::map<const void*, Buffer> buffers;
static bool holds(int device, const void* memory, size_t size) {
    return buffers.count(memory) && buffers[memory].device == device && buffers[memory].size >= size;
}
static hipError_t copy(void* to, const void* from, size_t size, double rate, bool is_slow) {
    memmove(to, from, size);
    devices[current].milliseconds += size / (rate * (is_slow ? 0.9 : 1) * 1e6);
    return hipSuccess;
}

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

hipError_t hipInit(unsigned) {
    static std::fstream kfd("/dev/kfd");  // Every ROCm process keeps it open.
    return devices.empty() ? hipErrorInvalidDevice : hipSuccess;
}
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
    static std::map<unsigned, unsigned> numbers = {{90006, 0x2f}, {90010, 0x3f}, {90402, 0x4c}};
    const auto header = (const Elf64_Ehdr*)image;
    const unsigned wanted = numbers[devices[current].property["gfx_target_version"]];
    *module = (hipModule_t)image;
    return header->e_machine == EM_AMDGPU && (header->e_flags & 0xff) == wanted ? hipSuccess : hipErrorNoBinaryForGpu;
}
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
    const std::string descriptor = std::string(name) + ".kd";
    *function = (hipFunction_t) new std::string(name);
    const size_t size = ((const Elf64_Ehdr*)module)->e_shoff;
    return memmem(module, size, descriptor.data(), descriptor.size()) ? hipSuccess : hipErrorNotFound;
}

hipError_t hipMemGetInfo(size_t* free, size_t* total) { return *total = MEMORY, *free = MEMORY - devices[current].used, hipSuccess; }
hipError_t hipMalloc(void** memory, size_t size) {
    // The proof's two buffers are as large as all that a burn-in may take.
    const size_t most = size == MEMORY ? FOR_THE_PROOF : MEMORY;
    if (ails("full") || devices[current].used + size > most) return hipErrorOutOfMemory;
    devices[current].used += size;
    return buffers[*memory = malloc(size)] = {current, size}, hipSuccess;
}
hipError_t hipHostMalloc(void** memory, size_t size, unsigned) { return buffers[*memory = malloc(size)] = {HOST, size}, hipSuccess; }
hipError_t hipFree(void* memory) {
    devices[buffers.at(memory).device].used -= buffers[memory].size;
    return buffers.erase(memory), hipSuccess;
}
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, void* from, size_t size) {
    return holds(current, to, size) ? copy(to, from, size, FROM_HOST, false) : hipErrorInvalidValue;
}
hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t size) {
    return holds(current, from, size) ? copy(to, from, size, FROM_HOST, false) : hipErrorInvalidValue;
}
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void* from, size_t size, hipStream_t) {
    if (!holds(current, to, size) || !holds(HOST, from, size)) return hipErrorInvalidValue;
    if (ails("fluke")) std::ofstream(devices[current].render_node());  // The next process is fast.
    return copy(to, from, size, FROM_HOST, ails("slow-slot") || ails("fluke"));
}
hipError_t hipDeviceCanAccessPeer(int* can, int device, int peer) {
    return *can = device != peer && !ails("no-peers", device) && !ails("no-peers", peer), hipSuccess;
}
hipError_t hipDeviceEnablePeerAccess(int peer, unsigned) {
    int can;
    return hipDeviceCanAccessPeer(&can, current, peer), can ? hipSuccess : hipErrorInvalidDevice;
}
hipError_t hipMemcpyPeerAsync(void* to, int receiver, const void* from, int sender, size_t size, hipStream_t) {
    if (!holds(receiver, to, size) || !holds(sender, from, size)) return hipErrorInvalidValue;
    copy(to, from, size, TO_PEER, ails("slow-links", sender) || ails("slow-links", receiver));
    *(char*)to ^= ails("garbles") && sender == current;
    return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t* event) { return *event = (hipEvent_t) new double, hipSuccess; }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t) { return *(double*)event = devices[current].milliseconds, hipSuccess; }
hipError_t hipEventSynchronize(hipEvent_t) { return hipSuccess; }
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
    static std::mt19937 seeded(current);
    static std::normal_distribution<> noise(1, 0.02);
    return *milliseconds = (*(double*)end - *(double*)start) * noise(seeded), hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks, unsigned, unsigned, unsigned threads,
                                 unsigned, unsigned, unsigned, hipStream_t, void** arguments, void**) {
    const std::string& name = *(std::string*)function;
    const auto word = [&](int index) { return *(Word*)arguments[index]; };
    const auto run = [&](auto kernel, auto... given) {
        gridDim.x = blocks, blockDim.x = threads;
        for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
            for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) kernel(given...);
    };
    if (!holds(current, (void*)word(0), 1)) return hipErrorIllegalAddress;
    if (ails(name == "scramble" ? "idle" : "stalls")) return hipSuccess;
    if (name == "scramble") {
        run(scramble, (unsigned*)word(0), (unsigned*)word(1));
        ((unsigned*)word(1))[blocks * threads - 1] ^= ails("flips");
    } else if (name == "fill") {
        static int passes;
        run(fill, (Cell*)word(0), word(1), word(2));
        ((Cell*)word(0))[word(1) - 1].inverse ^= ails("rots") && ++passes == 3;
        if (ails("overheats") && ++passes == 3) fputs("HW Exception by GPU node-1 reason :GPU Hang\n", stderr), abort();
    } else if (name == "inspect") {
        run(inspect, (Cell*)word(0), word(1), word(2), (Word*)word(3));
    } else if (name == "churn") {
        run(churn, (unsigned*)word(0), word(1) - ails("miscounts"), (Word*)word(2));
    } else {
        run(duplicate, (Cell*)word(0), (Cell*)word(1), word(2));
        devices[current].milliseconds += 2 * word(2) * sizeof(Cell) / (IN_MEMORY * (ails("slow-memory") ? 0.9 : 1) * 1e6);
    }
    return hipSuccess;
}
hipError_t hipDeviceSynchronize() {
    while (ails("hangs")) pause();
    if (ails("quits")) _exit(0);
    if (ails("faults")) fputs("Memory access fault by GPU\n", stderr), abort();  // as ROCr does
    return hipSuccess;
}
