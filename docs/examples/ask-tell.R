# Estimates E exp(X), for X ~ normal(0, s), with an R function as the model.
# It needs the packages curl and jsonlite, and $ESTIMAND_URL and $ESTIMAND_TOKEN.

call_api <- function(path, body = NULL) {
  handle <- curl::new_handle(followlocation = FALSE)
  curl::handle_setheaders(handle, Authorization = paste("Bearer", Sys.getenv("ESTIMAND_TOKEN")))
  if (!is.null(body)) {
    # Without digits = NA, jsonlite rounds every number to four decimals, with no warning.
    json <- jsonlite::toJSON(body, digits = NA, na = "null")
    curl::handle_setopt(handle, copypostfields = json)
  }
  reply <- curl::curl_fetch_memory(paste0(Sys.getenv("ESTIMAND_URL"), "/v1/", path), handle)
  document <- jsonlite::fromJSON(rawToChar(reply$content))
  if (reply$status_code >= 400) stop(document$detail)
  document
}

f <- function(x) exp(x[1])

job <- call_api("jobs", list(
  model = "x ~ normal(0, s); [x]", params = list(s = 1 / 3), evaluator = "client",
  method = "antithetic", budget = 2000, seed = 1
))
path <- paste0("jobs/", job$id)

while ((batch <- call_api(paste0(path, "/ask"), list(count = 500)))$remaining > 0) {
  if (length(batch$evaluations) == 0) { # other clients hold the remaining leases
    Sys.sleep(1)
    next
  }
  results <- data.frame(id = batch$evaluations$id, values = sapply(batch$evaluations$input, f))
  call_api(paste0(path, "/tell"), list(results = results))
}

output <- call_api(paste0(path, "?wait=30"))$result$outputs
cat(sprintf("%.15g +- %.2g\n", output$estimate, output$mcse))
