-- The site shows a public docstring as text. In the source beside it the first line is enough,
-- and keeps the code close to its equation.
function CodeBlock(block)
  block.text = block.text:gsub('(:\n +)"""(.-)"""', function(before, docstring)
    if docstring:find("Arguments[:,]") or docstring:find("Example:") then
      return before .. '"""' .. docstring:match("[^\n]*") .. '"""'
    end
  end)
  return block
end
