"""A chat answer with every kind of block."""

ANSWER = """First install these, or `pip install rich`:

```bash
$ python -m pip install -U "pandas>=2" -r more.txt  # quoted
$ npm install --save-dev @types/node
```

1. Define it:

   ```scss
   def double(n):
       return n * 2
   ```

2. Call it:

   ~~~
   >>> for n in (1, 2):
   ...     print(double(n))
   2
   4
   ~~~

Run it with:
```sh
python double.py
```
Output:
```
[2, 4]
```
"""
