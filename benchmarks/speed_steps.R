# The peers in R, for speed_steps.py: Rscript speed_steps.R PEER FILE N_ITEMS K [ALGORITHM DISTANCE]
# FILE holds 64-bit floats, one item after another. The last line printed is JSON.
args <- commandArgs(trailingOnly = TRUE)
if (!requireNamespace(args[1], quietly = TRUE)) {
  message(args[1])
  quit(status = 3)
}
x <- matrix(readBin(args[2], "double", file.size(args[2]) / 8), ncol = as.integer(args[3]))
k <- as.integer(args[4])

gigabytes <- function(name) {
  as.numeric(gsub("\\D", "", grep(name, readLines("/proc/self/status"), value = TRUE))) * 1024 / 1e9
}

peers <- list(
  ConsensusClusterPlus = function() {
    pdf(NULL) # it always plots
    result <- ConsensusClusterPlus::ConsensusClusterPlus(
      x, maxK = 10, reps = 100, pItem = 0.8, clusterAlg = args[5], distance = args[6], seed = 1
    )
    result[[k]]$consensusClass
  },
  clue = function() {
    runs <- clue::cl_ensemble(list = lapply(seq_len(nrow(x)), function(run) clue::as.cl_hard_partition(x[run, ] + 1)))
    clue::cl_class_ids(clue::cl_consensus(runs, control = list(k = k)))
  }
)

loaded <- gigabytes("VmRSS")
took <- system.time(labels <- peers[[args[1]]]())
peak <- gigabytes("VmHWM")
cat(sprintf(
  '{"cpu": %f, "wall": %f, "peak": %f, "added": %f, "labels": [%s]}\n',
  took[["user.self"]] + took[["sys.self"]], took[["elapsed"]], peak, peak - loaded, paste(labels, collapse = ",")
))
