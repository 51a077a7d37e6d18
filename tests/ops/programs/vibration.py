"""Finds the tones and the knocks in a recording of a machine."""

import wave

import numpy as np

rate = 2000
t = np.arange(0, 2, 1 / rate)
noise = np.modf(np.sin(np.arange(t.size) * 12.9898) * 437.585)[0]
signal = 0.5 * np.sin(2 * np.pi * 50 * t) + 0.2 * np.cos(2 * np.pi * 180 * t + 0.4) + 0.05 * noise
for start in (0.3, 0.9, 1.55):
    signal += np.where(t >= start, np.exp(-60 * np.abs(t - start)) * np.sin(2 * np.pi * 600 * t), 0)

pcm = np.int16(signal / np.max(np.abs(signal)) * 32000)
with wave.open("machine.wav", "wb") as w:
    w.setparams((1, 2, rate, 0, "NONE", ""))
    w.writeframes(pcm.astype("<i2").tobytes())
with wave.open("machine.wav") as w:
    x = np.frombuffer(w.readframes(w.getnframes()), dtype=np.int16).astype(np.float64)
x /= np.iinfo(np.int16).max
x -= x.mean()
print(f"{len(x)} samples, rms {np.sqrt(np.mean(x**2)):.4f}, crest {np.ptp(x) / 2 / x.std():.2f}")

spectrum = np.fft.rfft(x * np.hanning(len(x)))
freqs = np.fft.rfftfreq(len(x), d=1 / rate)
level = 20 * np.log10(np.abs(spectrum) + np.finfo(float).eps)
peaks = np.nonzero((level[1:-1] > level[:-2]) & (level[1:-1] > level[2:]))[0] + 1
for k in sorted(peaks, key=lambda k: -level[k])[:2]:
    print(f"{freqs[k]:7.1f} Hz {level[k]:5.1f} dB, phase {np.angle(spectrum[k], deg=True):.0f}")

n = np.arange(101) - 50
taps = -np.sinc(2 * 400 / rate * n) * np.blackman(101)
taps /= -taps.sum()
taps[50] += 1
high = np.convolve(x, taps, "same")
mask = np.zeros(len(high))
mask[0] = mask[len(high) // 2] = 1
mask[1 : len(high) // 2] = 2
analytic = np.fft.ifft(np.fft.fft(high) * mask)
envelope = abs(analytic)
threshold = np.median(envelope) + 12 * np.median(np.abs(envelope - np.median(envelope)))
onsets = np.flatnonzero(np.diff((envelope > threshold).astype(int)) == 1)
onsets = onsets[np.insert(np.diff(onsets) > rate // 10, 0, True)]
print("knocks at", np.round(t[onsets], 2), "s")
pitch = np.gradient(np.unwrap(np.angle(analytic)), t) / (2 * np.pi)
print("ringing at", [round(np.median(pitch[i + 5 : i + 40])) for i in onsets], "Hz")

frames = np.lib.stride_tricks.sliding_window_view(x, 256)[::128]
power = np.abs(np.fft.rfft(frames * np.hamming(256), axis=-1)) ** 2
bands = np.add.reduceat(power, [0, 16, 48], axis=1)
print(bands.shape, bands.argmax(0), np.array2string(bands.mean(0), precision=2, separator=", "))
auto = np.correlate(x[:800], x[:800], mode="full")[799:]
print("period:", 20 + auto[20:60].argmax(), "crossings:", np.count_nonzero(np.diff(np.signbit(x))))
np.savez_compressed("features.npz", bands=bands, onsets=onsets, rate=rate)
