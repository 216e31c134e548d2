-- For wrk: sends the requests of a file in rotation. Each line is a path, and optionally a tab and a body
-- to post. At the end it prints the replies per second, the failures and the 99th percentile in ms.
local requests, index = {}, 0

function init(arguments)
  for line in io.lines(arguments[1]) do
    local path, body = line:match("([^\t]*)\t?(.*)")
    if body == "" then
      requests[#requests + 1] = wrk.format("GET", path)
    else
      requests[#requests + 1] = wrk.format("POST", path, { Authorization = wrk.headers.Authorization }, body)
    end
  end
end

function request()
  index = index % #requests + 1
  return requests[index]
end

function done(summary, latency)
  local errors = summary.errors
  print(
    summary.requests / summary.duration * 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(99) / 1000
  )
end
