-- The README stands above the notebooks, so its links to them need their folder.
function Link(link)
  if not FORMAT:match("html") and link.target:match("^[%w_/]+%.ipynb$") then
    link.target = "nbs/" .. link.target
  end
  return link
end
