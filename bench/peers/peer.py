"""peer.py JOB: prints the milliseconds that a job takes in PyTorch or OpenCV.

JOB is a JSON object: `job` names a function below, and the other members are its arguments.
"""

import json
import multiprocessing
import statistics
import sys
import time

import torch
import torch.nn.functional as F
from networks import NETWORKS

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = True


def measure_ms(work):
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def compute_loss(network, logits, labels):
    if network == "unet":
        probabilities = logits.softmax(1)
        dice = (2 * probabilities.gather(1, labels[:, None]).sum() + 1) / (probabilities.sum() + labels.numel() + 1)
        return F.cross_entropy(logits, labels) + 1 - dice
    truth, predicted = torch.stack([(labels == 2) | (labels == 3), labels == 3], 1).float(), logits.sigmoid()
    dice = (2 * (predicted * truth).sum((0, 2, 3)) + 1) / ((predicted + truth).sum((0, 2, 3)) + 1)
    return 2 * F.binary_cross_entropy_with_logits(logits, truth) + (1 - dice).sum()


def build_network(network, mode):
    layout = torch.contiguous_format if mode == "eager" else torch.channels_last
    return NETWORKS[network]().to(DEVICE, memory_format=layout)


def create_training_step(network, mode):
    """`mode` is eager, channels-last, or compiled (channels-last in bf16, with torch.compile)."""
    net = build_network(network, mode)
    optimizer = torch.optim.Adam(net.parameters()) if network == "unet" else torch.optim.RMSprop(net.parameters(), 1e-4, 0.9)

    def forward(images, labels):
        with torch.autocast(DEVICE, torch.bfloat16, enabled=mode == "compiled"):
            logits = net(images / 255)
        return compute_loss(network, logits.float(), labels.long())

    if mode == "compiled":
        forward = torch.compile(forward, mode="reduce-overhead", dynamic=False)

    def step(images, labels):
        loss = forward(images.to(DEVICE, non_blocking=True), labels.to(DEVICE, non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return step


def measure_training_step(network, mode, shape, run_count):
    step = create_training_step(network, mode)
    images, labels = torch.randint(256, (shape[0], 1, *shape[1:]), dtype=torch.uint8), torch.randint(4, shape, dtype=torch.uint8)
    return statistics.median([measure_ms(lambda: step(images, labels).item()) for _ in range(2 + run_count)][2:])


@torch.inference_mode()
def measure_inference(network, mode, shape, run_count, warm_up_count=2):
    net, images = build_network(network, mode).eval(), torch.randint(256, (shape[0], 1, *shape[1:]), dtype=torch.uint8)
    probabilities = (lambda logits: logits.softmax(1)[:, 1:3]) if network == "unet" else torch.sigmoid
    durations = [
        measure_ms(lambda: (probabilities(net(images.to(DEVICE) / 255)) * 255).byte().cpu())
        for _ in range(warm_up_count + run_count)
    ]
    return statistics.median(durations[warm_up_count:])


def measure_patches(directory, run_count):
    from files import Patches

    source = Patches(directory)
    return [measure_ms(lambda: [source[index] for index in range(run_count)]) / run_count for _ in range(2)][1]


def measure_training_from_files(directory, mode, batch_size, step_count, worker_count):
    from files import Patches

    step = create_training_step("choroidnet", mode)
    batches = iter(torch.utils.data.DataLoader(Patches(directory), batch_size, num_workers=worker_count, pin_memory=True))

    def run_steps(count):
        for _ in range(count):
            loss = step(*next(batches))
        loss.item()

    run_steps(20)
    return measure_ms(lambda: run_steps(step_count)) / step_count


@torch.inference_mode()
def measure_segmentation(directory, output_directory, worker_count):
    """Milliseconds per scan, over the last three quarters. Like the bundled model, it also runs each scan mirrored."""
    from files import Scans, write_outputs

    scans, pending, start = Scans(directory), [], None
    with multiprocessing.get_context("fork").Pool(worker_count) as pool:
        net = build_network("bundled", "channels-last").eval()
        for images in torch.utils.data.DataLoader(scans, 8, num_workers=4, pin_memory=True):
            if start is None and len(pending) >= len(scans) // 4:
                [result.get() for result in pending]
                start, first = time.perf_counter(), len(pending)
            x = images.to(DEVICE, non_blocking=True) / 255
            with torch.autocast(DEVICE, torch.bfloat16):
                logits = net(x) + net(x.flip(3)).flip(3)
            # Untrained weights find no layers, and noise would make the files costly to write.
            rows = torch.arange(x.shape[2], device=DEVICE)[:, None] + 1e-3 * logits[:, 0]
            regions = torch.bucketize(rows, torch.tensor([300.5, 400.5, 500.5], device=DEVICE)).byte().cpu().numpy()
            vessels = (logits[:, 4] + 1e3 * (F.avg_pool2d(x, 9, 1, 4)[:, 0] - 0.3) < 0).cpu().numpy()
            for arrays in zip(images[:, 0].numpy(), regions, vessels):
                pending.append(pool.apply_async(write_outputs, (f"{output_directory}/{len(pending)}", *arrays)))
        [result.get() for result in pending]
    return 1000 * (time.perf_counter() - start) / (len(scans) - first)


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    print(json.dumps(globals()[arguments.pop("job")](**arguments)))
